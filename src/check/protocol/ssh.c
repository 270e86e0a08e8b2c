/* SSH: the server's identification, which other lines may precede (RFC 4253, 4.2). */
#include "check/protocol/schemes.h"

#define IDENTIFICATION "SSH-2.0-aerelay"

static void begin(struct probe *probe)
{
    text_add(&probe->dialogue.output, IDENTIFICATION "\r\n");
}

/* A server that turns a client away says why in such a line, and closes. */
static struct parsed read_line(struct dialogue *dialogue, struct bytes input)
{
    struct bytes line;
    const struct parsed parsed = dialogue_line(input, &line);

    if (parsed.state != PARSED_WHOLE)
        return parsed;
    if (bytes_start_words(line, IDENTIFICATION))
        return dialogue_foreign(dialogue, "SSH, but an echo", line);
    if (line.size > 0)
        dialogue_remark(dialogue, line);
    if (bytes_start(line, "SSH-2.0-") || bytes_start(line, "SSH-1.99-"))
        return dialogue_succeed(dialogue, parsed);
    return bytes_start(line, "SSH-") ? dialogue_foreign(dialogue, "SSH 2", line) : parsed;
}

const struct check_protocol check_ssh = {.begin = begin, .read = read_line};
