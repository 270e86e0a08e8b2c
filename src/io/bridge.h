/* Two pumps, one timer and one teardown.
 *
 * A half-close passes through and the other direction goes on. When a stream fails, whatever it
 * had sent is delivered first and the other side is then reset. A bridge is done only once all
 * that it wrote is acknowledged. The streams stay their owner's. */
#ifndef IO_BRIDGE_H
#define IO_BRIDGE_H

#include "io/pump.h"
#include "report/stats.h"

enum bridge_reason {
    BRIDGE_DONE,
    BRIDGE_BROKEN,  /* see failed_stream and error */
    BRIDGE_IDLE,    /* the idle timeout */
    BRIDGE_STOPPED, /* by the owner */
};

enum bridge_phase {
    BRIDGE_OPEN,
    BRIDGE_FINISHING, /* waiting until what was sent is acknowledged, to close */
    BRIDGE_ABORTING,  /* likewise, to reset */
    BRIDGE_STOPPING,  /* the review has given up */
};

struct bridge_policy {
    enum pump_eof in_eof;
    enum pump_eof out_eof;
    usec idle_timeout;
    usec quiet_time;      /* the pause that ends an endless stream, once it has been shut down */
    usec reset_patience;  /* for a receiver that takes none of the bytes before a reset */
    bool lets_peer_leave; /* a reset after its EOF is no failure, if it has got everything */
};

struct bridge;

struct bridge_hooks {
    /* Optional. Runs at the start, when a pump has ended or its reader has left, and after the
     * delay that it returned. */
    usec (*review)(struct bridge *bridge);
    /* The last call, with all events removed: close the streams, and free the bridge at will. */
    void (*on_end)(struct bridge *bridge, enum bridge_reason reason);
};

enum { BRIDGE_UNSENT_BITS = 30 };

/* Most of what an idle connection costs, so every byte counts. */
struct bridge {
    struct pump in;  /* from the client, or the peer */
    struct pump out; /* to it */
    const struct bridge_hooks *hooks;
    const struct bridge_policy *policy;
    struct counters *counters;
    usec last_traffic;
    usec review_at;
    struct timer timer; /* it also knows the loop */
    struct stream *failed_stream;
    int error;
    enum bridge_phase phase : 2;
    unsigned last_unsent : BRIDGE_UNSENT_BITS; /* its low bits, which are enough to see a change */
};

void bridge_init(struct bridge *bridge, struct loop *loop, const struct bridge_hooks *hooks,
                 const struct bridge_policy *policy, struct counters *counters);

/* What comes from `peer` goes to `sink`, and `source` feeds `peer`. With neither, what comes from
 * `peer` goes back to it. This and bridge_stop may call on_end before they return. */
void bridge_start(struct bridge *bridge, struct stream *peer, struct stream *sink,
                  struct stream *source);
void bridge_stop(struct bridge *bridge, enum bridge_reason reason);

/* For a socket that the kernel has yet to give up on: treats it as failed, once what it has
 * received is read. May call on_end. */
void bridge_fail_sink(struct bridge *bridge, struct pump *pump, int error);

/* For a peer that has no descriptor: it has something to read. May call on_end. */
void bridge_wake(struct bridge *bridge);

/* A bridge that holds nothing of its loop's may be suspended, and then resumed on another thread.
 * Resuming may call on_end. */
bool bridge_can_move(const struct bridge *bridge);
void bridge_suspend(struct bridge *bridge);
void bridge_resume(struct bridge *bridge, struct loop *loop, struct counters *counters);

/* The rest is for the review. */

/* Sends no more, and ends with BRIDGE_DONE once all that was read is delivered. */
void bridge_finish(struct bridge *bridge);

/* Ends it as soon as the review has returned. */
void bridge_give_up(struct bridge *bridge);

/* How long nothing has moved. A send queue that drains counts, but is only seen by asking: call
 * this a few times within any limit that it is compared to. Before it answers `limit` or more, it
 * moves whatever is waiting, so that no timeout wins over input. */
usec bridge_silence(struct bridge *bridge, usec limit);

/* When to ask again, to learn in good time that the silence has reached the limit. */
usec bridge_next_look(usec silence, usec limit);

/* Whether bytes that were read are held by the pump or its source, or unacknowledged. */
bool bridge_has_undelivered(struct pump *pump);

/* What has gone to the peer, also if that is its own bytes. */
static inline uint64_t bridge_bytes_out(const struct bridge *bridge)
{
    return bridge->in.sink == bridge->in.source ? bridge->in.bytes : bridge->out.bytes;
}

#endif
