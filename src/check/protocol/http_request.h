/* The GET that an HTTP check sends, and the syntax of its options. */
#ifndef CHECK_PROTOCOL_HTTP_REQUEST_H
#define CHECK_PROTOCOL_HTTP_REQUEST_H

#include "check/protocol/probe.h"

enum { HTTP_HEADERS_MAX = 16 * 1024 }; /* of all --header lines together, with their ends */

void http_add_request(struct text *output, const struct question *question);

/* Whether it is "Name: value" on one line. */
bool http_is_header(const char *line);

/* Whether the line has that name, in any case. */
bool http_header_is_named(struct bytes line, const char *name);

/* A list is codes and ranges, such as "200-299,401". */
bool http_is_status_list(const char *list);
bool http_status_is_listed(const char *list, unsigned status);

#endif
