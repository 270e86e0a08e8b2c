/* Finds the server name in the first bytes of a TLS client, without any TLS library. */
#ifndef LAYER_CLIENT_HELLO_H
#define LAYER_CLIENT_HELLO_H

#include "layer/parsed.h"
#include "util/server_name.h"

enum {
    CLIENT_HELLO_MAX = 64 * 1024,
    CLIENT_HELLO_WIRE_MAX = 2 * CLIENT_HELLO_MAX, /* with the headers of its records */
};

/* PARSED_WHOLE as soon as the name is known, or that there is none; PARSED_BAD for another
 * protocol, and past the limits. The name is empty unless a valid one was found. */
enum parsed_state client_hello_parse(struct server_name *name, struct bytes input);

#endif
