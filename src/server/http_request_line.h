/* Reads what little a server of fixed pages needs of an HTTP request. It does no I/O. */
#ifndef SERVER_HTTP_REQUEST_LINE_H
#define SERVER_HTTP_REQUEST_LINE_H

#include <stdbool.h>

#include "util/text.h"

/* What is malformed is empty. It points into the input. */
struct http_request_line {
    struct bytes method;
    struct bytes path; /* without the query */
    bool takes_chunks;
};

/* False until the input holds the whole head, up to its empty line. */
bool http_request_line_parse(struct http_request_line *line, struct bytes input);

#endif
