/* When a bridge is over: each close and each reset waits for the bytes that came before it. */
#include "io/bridge_internal.h"

static struct pump *draining_pump(struct bridge *bridge)
{
    if (bridge->in.source == bridge->failed_stream)
        return &bridge->in;
    return bridge->out.source == bridge->failed_stream ? &bridge->out : NULL;
}

/* A stream that failed in a write is still read to its end. */
static void abort_if_due(struct bridge *bridge)
{
    struct pump *draining = draining_pump(bridge);

    if (bridge->phase == BRIDGE_ABORTING || (draining != NULL && pump_is_moving(draining)))
        return;
    bridge->phase = BRIDGE_ABORTING;
    bridge->last_traffic = clock_now();
    if (draining != NULL && pump_is_moving(opposite(bridge, draining)))
        pump_drop(opposite(bridge, draining), loop_of(bridge));
}

/* Closing or resetting a socket throws away what it has not sent, so both wait for this to be
 * false. No event announces that. */
static bool awaits_acknowledgement(struct bridge *bridge, struct pump *pump)
{
    if (pump->bytes == 0 || stream_unsent(pump->sink) == 0)
        return false;
    const int error = stream_failure(pump->sink);
    if (error == 0)
        pump_discard(opposite(bridge, pump));
    else if (stream_unsent(pump->sink) > 0)
        blame(bridge, (struct pump_failure){pump->sink, error, false});
    return error == 0;
}

static bool abort_is_ready(struct bridge *bridge)
{
    const usec patience = bridge->policy->reset_patience;
    struct pump *draining = draining_pump(bridge);

    if (bridge->phase == BRIDGE_ABORTING &&
        (draining == NULL || draining->sink == bridge->failed_stream ||
         !awaits_acknowledgement(bridge, draining)))
        return true;
    return patience != FOREVER && bridge_silence(bridge, FOREVER) >= patience;
}

static bool finish_is_ready(struct bridge *bridge)
{
    if (pump_is_holding(&bridge->out) || awaits_acknowledgement(bridge, &bridge->out) ||
        bridge->failed_stream != NULL)
        return false;
    pump_stop(&bridge->in);
    return !pump_is_holding(&bridge->in) && !awaits_acknowledgement(bridge, &bridge->in) &&
           bridge->failed_stream == NULL;
}

static bool has_no_more_to_do(const struct pump *pump)
{
    return pump->state == PUMP_DONE ||
           (pump->state == PUMP_READING && pump->sink->reader_left && !pump->outlasts_reader);
}

static bool is_done(struct bridge *bridge)
{
    const bool in_done = bridge->in.state == PUMP_DONE;
    const bool out_done = bridge->out.state == PUMP_DONE;

    if (bridge->phase == BRIDGE_OPEN) {
        if (!(in_done && has_no_more_to_do(&bridge->out)) &&
            !(out_done && has_no_more_to_do(&bridge->in)))
            return false;
        bridge_finish(bridge);
    }
    return finish_is_ready(bridge);
}

bool bridge_has_ended(struct bridge *bridge)
{
    if (bridge->phase == BRIDGE_STOPPING || (bridge->failed_stream == NULL && is_done(bridge)))
        return true;
    if (bridge->failed_stream == NULL)
        return false;
    abort_if_due(bridge);
    return abort_is_ready(bridge);
}

void bridge_finish(struct bridge *bridge)
{
    if (bridge->phase != BRIDGE_OPEN)
        return;
    bridge->phase = BRIDGE_FINISHING;
    pump_stop(&bridge->out);
}

void bridge_give_up(struct bridge *bridge)
{
    bridge->phase = BRIDGE_STOPPING;
}

bool bridge_has_undelivered(struct pump *pump)
{
    return pump->state == PUMP_WRITING || stream_unsent(pump->sink) > 0 ||
           (pump->state == PUMP_READING && stream_holds_input(pump->source));
}
