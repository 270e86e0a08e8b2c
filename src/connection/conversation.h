/* One peer joined to stdin and stdout: when that ends, and with what status. */
#ifndef CONNECTION_CONVERSATION_H
#define CONNECTION_CONVERSATION_H

#include "connection/desk.h"
#include "io/bridge.h"
#include "layer/tap.h"

struct conversation {
    /* Set by the owner. */
    const struct rule *rule;
    struct desk *desk;
    const struct listener *listener; /* with -k, where the next client waits; else NULL */
    struct address_name name;        /* of the peer */
    bool is_local;                   /* the peer is on this host */
    bool is_tls;
    void (*done)(struct conversation *conversation);

    struct bridge bridge;
    struct timer watch;
    struct matcher matcher;
    struct tap_goal goal;
    usec quit_after;
    usec delivered_at; /* when all of stdin was first seen to be, or 0 */
    bool is_running;
    bool has_hinted;
    /* The result. */
    struct fault fault;
    bool desk_failed; /* stdin or stdout is to blame, so another client would fare no better */
};

/* Takes over the stream. May call `done` before it returns. */
void conversation_start(struct conversation *conversation, struct stream *peer, struct loop *loop,
                        struct counters *counters);

/* Does not call `done`. A peer that has only a part of stdin is reset. */
void conversation_cancel(struct conversation *conversation);

#endif
