/* What bridge.c, which runs the pumps, shares with bridge_ending.c. */
#ifndef IO_BRIDGE_INTERNAL_H
#define IO_BRIDGE_INTERNAL_H

#include "io/bridge.h"

/* Brings the phase in line with the pumps. */
bool bridge_has_ended(struct bridge *bridge);

static inline struct loop *loop_of(const struct bridge *bridge)
{
    return CONTAINER_OF(bridge->timer.timers, struct loop, timers);
}

static inline struct pump *opposite(struct bridge *bridge, const struct pump *pump)
{
    return pump == &bridge->in ? &bridge->out : &bridge->in;
}

static inline void blame(struct bridge *bridge, struct pump_failure failure)
{
    /* What a read says is the better cause: a TLS alert, say, and not the EPIPE that it led to. */
    if (bridge->failed_stream == NULL ||
        (bridge->failed_stream == failure.stream && failure.in_read)) {
        bridge->failed_stream = failure.stream;
        bridge->error = failure.error;
    }
}

#endif
