/* Puts an endpoint's layers on a stream, and runs their handshakes in order. It registers no
 * events, but says what it waits for. */
#ifndef LAYER_HANDSHAKE_H
#define LAYER_HANDSHAKE_H

#include "layer/layer.h"

enum handshake_phase { HANDSHAKE_BEGIN, HANDSHAKE_REQUEST, HANDSHAKE_SEND, HANDSHAKE_RECEIVE };

struct handshake {
    /* What layers use. */
    const struct endpoint *endpoint;
    struct loop *loop;
    struct stream *stream;
    struct proxy_header client; /* who the connection is for, and the address that it dialled */
    uint64_t id;                /* the connection's, for the log; 0 if there is none */
    const char *rule_name;      /* likewise, or NULL */
    void *state;                /* the current layer's, zeroed */
    unsigned round;             /* how many of the current layer's rounds have begun */
    bool awaits_reply;          /* in this round */
    usec tls_started;           /* STARTTLS included; or UNSET */
    struct fault fault;
    bool has_told_peer; /* of the failure, which a reset would discard */
    /* The driver's own. */
    const struct layer *const *layer;
    enum handshake_phase phase;
    struct text message;
    size_t sent;
};

/* Sets all but the loop, the client, the id and the rule's name. */
void handshake_init(struct handshake *handshake, const struct endpoint *endpoint);

/* Goes on as far as it can. IO_DONE once all layers are in place; IO_ERROR fills the fault. What
 * was read past the last message is pushed back. */
enum io_state handshake_run(struct handshake *handshake);

/* What it is doing, to follow "timed out". */
const char *handshake_activity(const struct handshake *handshake);

/* Frees the current layer's state. The stream stays. */
void handshake_release(struct handshake *handshake);

#endif
