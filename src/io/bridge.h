/* A connection: two pumps, one timer and one teardown.
 *
 * A half-close passes through and the other direction goes on. When a stream fails, whatever it
 * had sent is delivered first and the other side is then reset. The streams stay their owner's. */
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
};

struct bridge;

struct bridge_hooks {
    /* Optional. A pump has ended, or its sink's reader has left. May call bridge_finish. */
    void (*on_change)(struct bridge *bridge);
    /* The last call, with all events removed: close the streams, and free the bridge at will. */
    void (*on_end)(struct bridge *bridge, enum bridge_reason reason, bool abort);
    /* Whether BRIDGE_DONE waits for acknowledgement even after both directions have ended. */
    bool confirms_delivery;
};

struct bridge {
    struct pump in;  /* from the client, or the peer */
    struct pump out; /* to it */
    struct loop *loop;
    const struct bridge_hooks *hooks;
    struct counters *counters;
    usec idle_timeout;
    usec last_traffic;
    usec timer_due;
    struct timer timer;
    struct stream *failed_stream;
    int error;
    enum bridge_phase phase;
    size_t last_unsent;
};

/* What comes from `peer` goes to `sink`, and `source` feeds `peer`. With a NULL source, only the
 * first pump runs. Adjust the pumps' `eof` and idle_timeout before starting. */
void bridge_init(struct bridge *bridge, struct loop *loop, const struct bridge_hooks *hooks,
                 struct counters *counters);
void bridge_join(struct bridge *bridge, struct stream *peer, struct stream *sink,
                 struct stream *source);

/* These two may call on_end before they return. */
void bridge_start(struct bridge *bridge);
void bridge_stop(struct bridge *bridge, enum bridge_reason reason, bool abort);

/* Sends no more, and ends with BRIDGE_DONE once all that was read is delivered. False when memory
 * is short: unless a hook is the caller, the bridge must then be stopped. */
bool bridge_finish(struct bridge *bridge);

/* How long nothing has moved. A send queue that drains counts, but is only seen by asking: call
 * this a few times within any limit that it is compared to. */
usec bridge_silence(struct bridge *bridge);

/* When to ask again, to learn in good time that the silence has reached the limit. */
usec bridge_next_look(usec silence, usec limit);

/* Whether bytes that were read are held by the pump or its source, or unacknowledged. */
bool bridge_has_undelivered(struct pump *pump);

#endif
