/* Host names as TLS clients ask for them. */
#ifndef UTIL_SERVER_NAME_H
#define UTIL_SERVER_NAME_H

#include "util/text.h"

enum { SERVER_NAME_MAX = 253 };

/* In lower case and without a final dot; empty for none. */
struct server_name {
    char text[SERVER_NAME_MAX + 1];
};

/* False, and empty, unless the bytes are labels of letters, digits, "-" and "_" between dots. */
bool server_name_parse(struct server_name *name, struct bytes input);

#endif
