/* PostgreSQL: a start-up message of protocol 3.0. The server is ready if it asks for a password,
 * refuses the user or the database, or lets the user in. No password is ever sent. */
#include "check/protocol/schemes.h"

enum { AWAITS_AUTHENTICATION, IS_LOGGED_IN };
enum { HEADER_SIZE = 5, SQLSTATE_SIZE = 5, PROTOCOL_MAJOR = 3 };

/* The server cuts names at 63 bytes, and refuses a start-up message of more than 10,000. */
enum { NAME_SIZE = 256 };

static void add_parameter(struct text *text, const char *name, struct bytes encoded)
{
    char buffer[NAME_SIZE];
    struct text value = text_on(buffer, sizeof buffer);

    url_add_decoded(&value, encoded);
    text_add_bytes(text, name, strlen(name) + 1);
    text_add_bytes(text, buffer, strlen(buffer) + 1);
}

static void begin(struct probe *probe)
{
    const struct url *url = &probe->question.address->url;
    struct text *output = &probe->dialogue.output;
    char buffer[4 * NAME_SIZE];
    struct text body = text_on(buffer, sizeof buffer);

    text_add_u16(&body, PROTOCOL_MAJOR);
    text_add_u16(&body, 0);
    add_parameter(&body, "user", url->user.size > 0 ? url->user : bytes_of("postgres"));
    if (url->path.size > 1)
        add_parameter(&body, "database", bytes_from(url->path, 1));
    add_parameter(&body, "application_name", bytes_of("aerelay"));
    text_add_byte(&body, 0);
    text_add_u16(output, 0);
    text_add_u16(output, 4 + body.length);
    text_add_bytes(output, body.data, body.length);
}

/* Each field of an error is a letter and a string. Empty if there is no such field. */
static struct bytes find_field(struct bytes fields, char letter)
{
    while (fields.size > 0 && fields.data[0] != letter)
        fields = bytes_from(fields, bytes_until(fields, '\0').size + 1);
    return bytes_until(bytes_from(fields, 1), '\0');
}

/* Classes 53, 57, 58 and XX are lack of resources, start-up or shutdown, and the system's and the
 * server's own faults. A message that names the user is cut there. */
static struct parsed judge_error(struct dialogue *dialogue, struct bytes fields,
                                 struct parsed message)
{
    const struct bytes state = find_field(fields, 'C');
    const struct bytes reason = bytes_until(find_field(fields, 'M'), '"');

    if (state.size != SQLSTATE_SIZE || bytes_start(state, "53") || bytes_start(state, "57") ||
        bytes_start(state, "58") || bytes_start(state, "XX"))
        return dialogue_refused(dialogue, reason);
    dialogue_remark(dialogue, bytes_of("login refused"));
    return dialogue_succeed(dialogue, message);
}

/* After a login that needs no password the session is seen to its start and ended, so that the
 * server logs no lost connection. */
static struct parsed judge(struct dialogue *dialogue, char type, struct bytes body,
                           struct parsed message)
{
    if (type == 'E')
        return judge_error(dialogue, body, message);
    if (type == 'R' && bytes_u32(body, 0) == 0) {
        dialogue->stage = IS_LOGGED_IN;
    } else if (type == 'R') {
        dialogue_remark(dialogue, bytes_of("login requested"));
        return dialogue_succeed(dialogue, message);
    } else if (type == 'Z') {
        text_add_bytes(&dialogue->output, "X\0\0\0\4", HEADER_SIZE);
        dialogue_remark(dialogue, bytes_of("ready for query"));
        return dialogue_succeed(dialogue, message);
    }
    return message;
}

static struct parsed read_message(struct dialogue *dialogue, struct bytes input)
{
    const char type = input.data[0];

    if (dialogue->stage == AWAITS_AUTHENTICATION && type != 'R' && type != 'E' && type != 'N')
        return dialogue_foreign(dialogue, "PostgreSQL", input);
    if (input.size < HEADER_SIZE)
        return parsed_part();
    const uint32_t length = bytes_u32(input, 1);
    /* A server that can't fork says so in the older format, which is only a string. */
    if (type == 'E' && length > DIALOGUE_MAX)
        return dialogue_refused(dialogue, bytes_until(bytes_from(input, 1), '\n'));
    if (length < (type == 'R' ? 8 : 4) || length > DIALOGUE_MAX)
        return dialogue_foreign(dialogue, "PostgreSQL", input);
    const struct parsed message = parsed_size(input, 1 + length);
    if (message.state != PARSED_WHOLE)
        return message;
    return judge(dialogue, type, (struct bytes){input.data + HEADER_SIZE, length - 4}, message);
}

const struct check_protocol check_postgres = {
    .begin = begin, .read = read_message, .starttls = &starttls_postgres, .sends_login = true};
