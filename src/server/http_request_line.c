#include "server/http_request_line.h"

#include <string.h>

/* Cuts off all up to the first separator, and that too. Without one it takes everything. */
static struct bytes take_until(struct bytes *rest, char separator)
{
    const char *end = memchr(rest->data, separator, rest->size);
    const struct bytes taken = {rest->data, end != NULL ? (size_t)(end - rest->data) : rest->size};
    const size_t used = taken.size + (end != NULL);

    *rest = (struct bytes){rest->data + used, rest->size - used};
    return taken;
}

static bool has_empty_line(struct bytes rest)
{
    while (memchr(rest.data, '\n', rest.size) != NULL) {
        const struct bytes line = take_until(&rest, '\n');

        if (line.size == 0 || bytes_equal(line, "\r"))
            return true;
    }
    return false;
}

bool http_request_line_parse(struct http_request_line *line, struct bytes input)
{
    if (!has_empty_line(input))
        return false;
    struct bytes first = take_until(&input, '\n');
    struct bytes words = take_until(&first, '\r');
    const struct bytes method = take_until(&words, ' ');
    struct bytes target = take_until(&words, ' ');
    const bool takes_chunks = bytes_equal(words, "HTTP/1.1");

    if (takes_chunks || bytes_equal(words, "HTTP/1.0"))
        *line = (struct http_request_line){method, take_until(&target, '?'), takes_chunks};
    else
        *line = (struct http_request_line){{"", 0}, {"", 0}, false};
    return true;
}
