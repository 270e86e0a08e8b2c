/* HTTP/1.1 (RFC 9112): the status of a GET, and with --expect its body, which is never stored. */
#include <ctype.h>
#include <strings.h>

#include "check/protocol/http_request.h"
#include "check/protocol/schemes.h"
#include "util/list.h"

#define DEFAULT_STATUSES "200-399"

/* The stages of a head record what is known so far of how its body will end. */
enum stage {
    STATUS_LINE,
    HEAD_INTERIM,
    HEAD_NO_BODY,
    HEAD_UNTIL_EOF,
    HEAD_SIZED,
    HEAD_CHUNKED,
    BODY_UNTIL_EOF,
    BODY_SIZED,
    CHUNK_SIZE,
    CHUNK_DATA,
    CHUNK_END,
};

enum { STATUS_AT = sizeof "HTTP/1.1 " - 1, STATUS_DIGITS = 3 };
enum { SWITCHING_PROTOCOLS = 101, NO_CONTENT = 204, NOT_MODIFIED = 304 };

static void begin(struct probe *probe)
{
    http_add_request(&probe->dialogue.output, &probe->question);
}

static bool parse_number(struct bytes digits, unsigned base, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < digits.size; i++) {
        const int digit = tolower((int)bytes_at(digits, i));

        if (!(base == 16 ? isxdigit(digit) : isdigit(digit)) || *number > UINT64_MAX / 32)
            return false;
        *number = *number * base + (unsigned)(isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    return digits.size > 0;
}

/* The query is left out of the message, since it may hold a token. */
static struct parsed refuse(struct probe *probe, struct bytes status)
{
    const struct parsed parsed = dialogue_refused(&probe->dialogue, status);
    char buffer[DIALOGUE_QUOTED];
    struct text path = text_on(buffer, sizeof buffer);

    url_add_encoded(&path, probe->question.address->url.path);
    fault_add_context(probe->dialogue.fault, "GET %s", path.length > 0 ? buffer : "/");
    return parsed;
}

/* An interim reply is skipped, but for a 101 that --status asks for. */
static struct parsed read_status(struct probe *probe, struct bytes line, struct parsed parsed)
{
    const char *list = probe->question.statuses;
    const struct bytes words = bytes_from(line, STATUS_AT);
    const struct bytes digits = bytes_until(words, ' ');
    uint64_t status = 0;

    if (digits.size != STATUS_DIGITS || line.data[STATUS_AT - 1] != ' ' ||
        !parse_number(digits, 10, &status))
        return dialogue_foreign(&probe->dialogue, "HTTP", line);
    const bool is_listed =
        http_status_is_listed(list != NULL ? list : DEFAULT_STATUSES, (unsigned)status);
    dialogue_remark(&probe->dialogue, bytes_trim(words));
    if (status / 100 == 1 && !(status == SWITCHING_PROTOCOLS && is_listed))
        probe->dialogue.stage = HEAD_INTERIM;
    else if (!is_listed)
        return refuse(probe, bytes_trim(words));
    else if (status == SWITCHING_PROTOCOLS || status == NO_CONTENT || status == NOT_MODIFIED)
        probe->dialogue.stage = HEAD_NO_BODY;
    else
        probe->dialogue.stage = HEAD_UNTIL_EOF;
    return parsed;
}

static bool ends_in_chunked(struct bytes codings)
{
    const size_t length = strlen("chunked");

    return codings.size >= length &&
           strncasecmp(codings.data + codings.size - length, "chunked", length) == 0;
}

/* Chunks win over a length, whichever header comes first. */
static struct parsed read_header(struct probe *probe, struct bytes line, struct parsed parsed)
{
    struct dialogue *dialogue = &probe->dialogue;
    const struct bytes value = bytes_trim(bytes_from(line, bytes_until(line, ':').size + 1));

    if (dialogue->stage != HEAD_UNTIL_EOF && dialogue->stage != HEAD_SIZED)
        return parsed;
    if (http_header_is_named(line, "Transfer-Encoding") && ends_in_chunked(value)) {
        dialogue->stage = HEAD_CHUNKED;
    } else if (http_header_is_named(line, "Content-Length")) {
        if (!parse_number(bytes_trim(bytes_until(value, ',')), 10, &probe->body_left))
            return dialogue_foreign(dialogue, "a valid length", line);
        dialogue->stage = HEAD_SIZED;
    }
    return parsed;
}

static struct parsed end_head(struct probe *probe, struct parsed parsed)
{
    struct dialogue *dialogue = &probe->dialogue;
    const unsigned head = dialogue->stage;

    if (head == HEAD_INTERIM) {
        dialogue->stage = STATUS_LINE;
        return parsed;
    }
    if (probe->question.matcher == NULL)
        return dialogue_succeed(dialogue, parsed);
    if (head == HEAD_NO_BODY || (head == HEAD_SIZED && probe->body_left == 0))
        return probe_mismatch(dialogue);
    dialogue->is_in_body = true;
    dialogue->stage = head == HEAD_CHUNKED ? CHUNK_SIZE
                      : head == HEAD_SIZED ? BODY_SIZED
                                           : BODY_UNTIL_EOF;
    return parsed;
}

static struct parsed read_chunk_size(struct probe *probe, struct bytes line, struct parsed parsed)
{
    if (!parse_number(bytes_trim(bytes_until(line, ';')), 16, &probe->body_left))
        return dialogue_foreign(&probe->dialogue, "a chunk's size", line);
    probe->dialogue.stage = CHUNK_DATA;
    return probe->body_left > 0 ? parsed : probe_mismatch(&probe->dialogue);
}

static struct parsed read_body(struct probe *probe, struct bytes input)
{
    struct dialogue *dialogue = &probe->dialogue;
    const bool is_last = dialogue->stage != BODY_UNTIL_EOF && probe->body_left <= input.size;
    const struct parsed piece = parsed_size(input, is_last ? (size_t)probe->body_left : input.size);

    if (matcher_feed(probe->question.matcher, input.data, piece.size))
        return dialogue_succeed(dialogue, piece);
    if (is_last && dialogue->stage == BODY_SIZED)
        return probe_mismatch(dialogue);
    if (is_last)
        dialogue->stage = CHUNK_END;
    else if (dialogue->stage != BODY_UNTIL_EOF)
        probe->body_left -= piece.size;
    return piece;
}

static struct parsed read_line(struct probe *probe, struct bytes line, struct parsed parsed)
{
    switch (probe->dialogue.stage) {
    case STATUS_LINE:
        return read_status(probe, line, parsed);
    case CHUNK_SIZE:
        return read_chunk_size(probe, line, parsed);
    case CHUNK_END:
        probe->dialogue.stage = CHUNK_SIZE;
        return line.size == 0 ? parsed : dialogue_foreign(&probe->dialogue, "a chunk's end", line);
    default:
        return line.size == 0 ? end_head(probe, parsed) : read_header(probe, line, parsed);
    }
}

static struct parsed read_reply(struct dialogue *dialogue, struct bytes input)
{
    struct probe *probe = CONTAINER_OF(dialogue, struct probe, dialogue);
    const unsigned stage = dialogue->stage;
    struct bytes line;

    if (stage == BODY_UNTIL_EOF || stage == BODY_SIZED || stage == CHUNK_DATA)
        return read_body(probe, input);
    if (stage == STATUS_LINE && !bytes_may_start(input, "HTTP/1.", strlen("HTTP/1.")))
        return dialogue_foreign(dialogue, "HTTP", input);
    const struct parsed parsed = dialogue_line(input, &line);
    return parsed.state == PARSED_WHOLE ? read_line(probe, line, parsed) : parsed;
}

const struct check_protocol check_http = {
    .begin = begin, .read = read_reply, .has_body = true, .sends_login = true};
