#include "layer/mysql_handshake.h"

#include "util/list.h"

#define LOGIN "aerelay\0\0mysql_native_password" /* user, empty proof, method */

enum { HEADER_SIZE = 4, SEQUENCE_AT = 3, CLIENT_FIELDS_SIZE = 32, STAGES_MAX = 8 };
enum {
    PACKET_OK = 0,
    PACKET_MORE = 1,
    PACKET_GREETING = 10,
    PACKET_SWITCH = 254,
    PACKET_ERR = 255
};
enum { COM_QUIT = 1, UTF8_GENERAL_CI = 33, PACKET_MAX = 1 << 24, ED25519_SIGNATURE_SIZE = 64 };

enum capability {
    CLIENT_LONG_PASSWORD = 1 << 0,
    CLIENT_PROTOCOL_41 = 1 << 9,
    CLIENT_SSL = 1 << 11,
    CLIENT_SECURE_CONNECTION = 1 << 15,
    CLIENT_PLUGIN_AUTH = 1 << 19,
};

/* The errors that are about the server, and not about who logs in. */
static const uint32_t server_errors[] = {
    1037, /* out of memory */
    1040, /* too many connections */
    1041, /* out of resources */
    1043, /* bad handshake */
    1053, /* shutdown in progress */
    1129, /* host blocked */
    1135, /* can't create a thread */
    3032, /* offline mode */
};

static void add_zeros(struct text *output, size_t count)
{
    while (count-- > 0)
        text_add_byte(output, 0);
}

static void add_header(struct text *output, size_t payload_size, unsigned sequence)
{
    text_add_little_endian(output, payload_size, SEQUENCE_AT);
    text_add_byte(output, sequence);
}

/* A whole packet's payload is not empty. */
static struct parsed read_packet(struct dialogue *dialogue, struct bytes input,
                                 struct bytes *payload)
{
    if (input.size < HEADER_SIZE)
        return parsed_part();
    *payload = (struct bytes){input.data + HEADER_SIZE, bytes_little_endian(input, 0, SEQUENCE_AT)};
    if (payload->size == 0 || payload->size > DIALOGUE_MAX)
        return dialogue_foreign(dialogue, "MySQL", input);
    return parsed_size(input, HEADER_SIZE + payload->size);
}

static uint32_t error_number(struct bytes payload)
{
    return payload.size >= 3 ? bytes_little_endian(payload, 1, 2) : 0;
}

static struct parsed refuse(struct dialogue *dialogue, struct bytes payload)
{
    const struct bytes rest = bytes_from(payload, 3);
    const struct parsed parsed =
        dialogue_refused(dialogue, bytes_from(rest, bytes_start(rest, "#") ? strlen("#08004") : 0));
    struct text text = fault_text(dialogue->fault);

    text_add(&text, " (%u)", (unsigned)error_number(payload));
    return parsed;
}

struct parsed mysql_read_greeting(struct dialogue *dialogue, struct bytes input, bool *offers_tls)
{
    /* The version's NUL, the connection's id, eight bytes of the challenge and a filler. */
    enum { BEFORE_CAPABILITIES = 1 + 4 + 8 + 1 };
    struct bytes payload = {"", 0};
    const struct parsed parsed = read_packet(dialogue, input, &payload);

    if (parsed.state != PARSED_WHOLE)
        return parsed;
    if (bytes_at(payload, 0) == PACKET_ERR)
        return refuse(dialogue, payload);
    const struct bytes version = bytes_until(bytes_from(payload, 1), '\0');
    const struct bytes capabilities = bytes_from(payload, 1 + version.size + BEFORE_CAPABILITIES);
    if (bytes_at(payload, 0) != PACKET_GREETING || capabilities.size < 2)
        return dialogue_foreign(dialogue, "MySQL", input);
    *offers_tls = (bytes_little_endian(capabilities, 0, 2) & CLIENT_SSL) != 0;
    dialogue_remark(dialogue, version);
    return parsed;
}

/* A request for TLS is the start of a login, which repeats it. */
static void add_client_fields(struct text *output, bool uses_tls)
{
    text_add_little_endian(output,
                           CLIENT_LONG_PASSWORD | CLIENT_PROTOCOL_41 | CLIENT_SECURE_CONNECTION |
                               CLIENT_PLUGIN_AUTH | (uses_tls ? CLIENT_SSL : 0),
                           4);
    text_add_little_endian(output, PACKET_MAX, 4);
    text_add_byte(output, UTF8_GENERAL_CI);
    add_zeros(output, CLIENT_FIELDS_SIZE - 4 - 4 - 1);
}

void mysql_add_tls_request(struct text *output)
{
    add_header(output, CLIENT_FIELDS_SIZE, 1);
    add_client_fields(output, true);
}

void mysql_add_login(struct text *output, bool is_after_tls_request)
{
    add_header(output, CLIENT_FIELDS_SIZE + sizeof LOGIN, is_after_tls_request ? 2 : 1);
    add_client_fields(output, is_after_tls_request);
    text_add_bytes(output, LOGIN, sizeof LOGIN);
}

/* An unknown user is challenged by the method of some real one. Most methods take an empty proof as
 * a wrong password; Ed25519 takes one of the wrong size as an abandoned handshake. */
static void add_proof(struct text *output, struct bytes challenge, unsigned sequence)
{
    const size_t size =
        bytes_start(bytes_from(challenge, 1), "client_ed25519") ? ED25519_SIGNATURE_SIZE : 0;

    add_header(output, size, sequence);
    add_zeros(output, size);
}

static bool is_server_error(struct bytes payload)
{
    for (size_t i = 0; i < COUNT(server_errors); i++) {
        if (server_errors[i] == error_number(payload))
            return true;
    }
    return false;
}

struct parsed mysql_read_login_reply(struct dialogue *dialogue, struct bytes input)
{
    struct bytes payload = {"", 0};
    const struct parsed parsed = read_packet(dialogue, input, &payload);

    if (parsed.state != PARSED_WHOLE)
        return parsed;
    switch (bytes_at(payload, 0)) {
    case PACKET_OK:
        add_header(&dialogue->output, 1, 0);
        text_add_byte(&dialogue->output, COM_QUIT);
        return dialogue_succeed(dialogue, parsed);
    case PACKET_ERR:
        return is_server_error(payload) ? refuse(dialogue, payload)
                                        : dialogue_succeed(dialogue, parsed);
    case PACKET_SWITCH:
    case PACKET_MORE:
        if (++dialogue->stage > STAGES_MAX)
            return PARSED_FAIL(dialogue->fault, "the login is neither granted nor denied");
        add_proof(&dialogue->output, payload, bytes_at(input, SEQUENCE_AT) + 1);
        return parsed;
    default:
        return dialogue_foreign(dialogue, "MySQL", input);
    }
}
