/* What may stand between a transport and the bridge. A layer wraps the stream, has a handshake,
 * or both. The table in layer.c gives their order. */
#ifndef LAYER_LAYER_H
#define LAYER_LAYER_H

#include "layer/options.h"
#include "net/endpoint.h"

struct handshake;

/* Every operation but the first is optional. */
struct layer {
    bool (*applies)(const struct endpoint *endpoint);
    /* May wrap the handshake's stream, and set its state. False when memory is short. */
    bool (*begin)(struct handshake *handshake);

    /* A handshake of whole messages, in rounds; the driver does the I/O. Each round sends what
     * `request` adds, which may be nothing, and then has `reply` parse what comes, unless
     * `request` has cleared `awaits_reply`. `request` is
     * false when no round is left. */
    bool (*request)(struct handshake *handshake, struct text *message);
    struct parsed (*reply)(struct handshake *handshake, struct bytes input);
    size_t message_max;
    size_t state_size;

    /* Or a handshake that does its own I/O: repeated while it wants to read or write. IO_ERROR
     * fills the fault. */
    enum io_state (*step)(struct handshake *handshake);

    const char *activity; /* follows "timed out" or "the connection closed" */
};

extern const struct layer framing_layer, proxy_layer, send_header_layer, accept_header_layer,
    starttls_layer, tls_layer, dump_layer, telnet_layer, rate_limit_layer, goal_layer;

/* Lists the layers that the endpoint's options ask for. */
void layer_choose(struct endpoint *endpoint);

#endif
