/* Opens an endpoint under one deadline: first its transport, then each layer's handshake. */
#ifndef TRANSPORT_OPENER_H
#define TRANSPORT_OPENER_H

#include "layer/handshake.h"
#include "net/dial.h"
#include "transport/transport.h"

enum opener_state { OPENER_IDLE, OPENER_CONNECTING, OPENER_HANDSHAKING };

struct opener;

/* Comes once for each start, and may start again or free the opener. It comes later, from the
 * loop, if the endpoint is dialled; otherwise it may come before the start returns. */
typedef void opener_done(struct opener *opener);

struct opener {
    /* Has the endpoint, and the result: a stream for the owner to take, or NULL and the fault. Its
     * `client` starts out unset, and is kept from one start to the next. */
    struct handshake handshake;
    struct stream *sink; /* part of the result, where writes don't go to that stream; or NULL */
    bool is_open;
    bool defers_keepalive; /* set by the owner; see lacks_keepalive in a stream */
    struct resolver *resolver;
    struct counters *counters;
    struct dial dial;
    void *pending; /* the transport's own, while it connects */
    enum opener_state state;
    struct timer deadline;
    usec started; /* moved on by the time that it has waited for its turn */
    struct task turn;
    usec queued_at;
    usec timeout;
    opener_done *done;
};

void opener_init(struct opener *opener, struct resolver *resolver, struct counters *counters);

/* Borrows the endpoint. With a stream, which it takes over, only the layers are left to do. */
void opener_start(struct opener *opener, const struct endpoint *endpoint, struct stream *accepted,
                  usec timeout, opener_done *done);

bool opener_is_looking_up(const struct opener *opener);

/* Does not call `done`. Harmless when idle. */
void opener_cancel(struct opener *opener);

/* Fails it now, as the deadline would. Calls `done` before it returns. */
void opener_expire(struct opener *opener);

/* For transports. The streams are NULL if it reflects; a failure is in the handshake's fault. */
void opener_connected(struct opener *opener, struct stream *stream, struct stream *sink);
void opener_failed(struct opener *opener);

#endif
