#include "layer/http_connect.h"

#include "util/base64.h"

#define VERSION_PREFIX "HTTP/1."

enum { CODE_AT = sizeof "HTTP/1.1 " - 1, STATUS_SHOWN = 80 };

/* An address's host never holds a space or a control character, so it can't start a header. */
void http_connect_add_request(const struct proxy_talk *talk, struct text *request)
{
    struct address target = *talk->target;
    char buffer[2 * PROXY_CREDENTIAL_MAX + 2];
    struct text login = text_on(buffer, sizeof buffer);

    target.protocol = PROTOCOL_STREAM;
    text_add(request, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", address_name(&target).text,
             address_name(&target).text);
    if (talk->options->user != NULL) {
        text_add(&login, "%s:%s", talk->options->user, talk->options->password);
        text_add(request, "Proxy-Authorization: Basic ");
        base64_add(request, (struct bytes){login.data, login.length});
        text_add(request, "\r\n");
    }
    text_add(request, "\r\n");
}

/* The size of the head with its empty line, or 0 if that has not come. */
static size_t head_size(struct bytes reply)
{
    size_t line_start = 0;

    for (size_t at = 0; at < reply.size; at++) {
        if (reply.data[at] != '\n')
            continue;
        if (at == line_start || (at == line_start + 1 && reply.data[line_start] == '\r'))
            return at + 1;
        line_start = at + 1;
    }
    return 0;
}

static struct parsed explain_status(struct bytes status, struct fault *fault)
{
    char buffer[4 * STATUS_SHOWN];
    struct text text = text_on(buffer, sizeof buffer);

    text_add_printable(&text, status.data, size_min(status.size, STATUS_SHOWN));
    return PARSED_FAIL(fault, "the proxy answered %s%s", buffer,
                       strncmp(buffer, "407", 3) == 0 ? " (authentication: see -P)" : "");
}

static struct parsed read_head(struct proxy_talk *talk, struct bytes reply, struct fault *fault)
{
    const char *newline = memchr(reply.data, '\n', reply.size);
    const size_t line = newline != NULL ? (size_t)(newline - reply.data) : 0;

    if (!bytes_may_start(reply, VERSION_PREFIX, strlen(VERSION_PREFIX)) ||
        (newline != NULL && (line < CODE_AT + 3 || reply.data[CODE_AT - 1] != ' ')))
        return PARSED_FAIL(fault, "the proxy doesn't speak HTTP (see -X)");
    if (newline == NULL)
        return parsed_part();
    const struct bytes status = {reply.data + CODE_AT, line - CODE_AT - (newline[-1] == '\r')};
    const bool is_interim = status.data[0] == '1';
    if ((status.data[0] != '2' && !is_interim) || strspn(status.data, "0123456789") != 3)
        return explain_status(status, fault);
    const size_t size = head_size(reply);
    if (size == 0)
        return parsed_part();
    if (!is_interim)
        talk->stage = PROXY_DONE;
    return parsed_size(reply, size);
}

/* Any number of 1xx replies may come before the one that counts. */
struct parsed http_connect_read_reply(struct proxy_talk *talk, struct bytes reply,
                                      struct fault *fault)
{
    size_t size = 0;

    do {
        const struct parsed head =
            read_head(talk, (struct bytes){reply.data + size, reply.size - size}, fault);

        if (head.state != PARSED_WHOLE)
            return head;
        size += head.size;
    } while (talk->stage != PROXY_DONE);
    return parsed_size(reply, size);
}
