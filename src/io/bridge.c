#include "io/bridge_internal.h"

#include <poll.h>

#include "util/fd.h"

#define SMALL_STEPS_FOR (2 * MILLISECOND)

enum { UNSENT_MASK = (1 << BRIDGE_UNSENT_BITS) - 1 };

static void on_event(aeEventLoop *ae, int fd, void *data, int mask);

static void request_review(struct bridge *bridge)
{
    if (bridge->hooks->review != NULL)
        bridge->review_at = 0;
}

/* Part of a TLS record is traffic too, though the pump sees none of it. */
static bool take_traffic_mark(struct stream *stream)
{
    stream = stream_base(stream);
    const bool had_traffic = stream->had_traffic;
    stream->had_traffic = false;
    return had_traffic;
}

/* A full step of bulk keeps every other connection waiting for a tenth of a millisecond or more. So
 * while others are exchanging small messages, bulk takes short ones. */
static void share_time(struct bridge *bridge, struct pump *pump, bool was_bulk, uint64_t moved)
{
    struct loop *loop = loop_of(bridge);

    pump->takes_small_steps = pump->is_bulk && loop->last_talker != (uintptr_t)bridge &&
                              bridge->last_traffic - loop->talked_at < SMALL_STEPS_FOR;
    if (moved > 0 && !was_bulk && !pump->is_bulk) {
        loop->last_talker = (uintptr_t)bridge;
        loop->talked_at = bridge->last_traffic;
    }
}

/* A stream that failed in a write is read to its end, which no event announces if it is endless. */
static void hasten_end(struct pump *pump, const struct stream *failed)
{
    if (pump->source == failed && stream_can(failed, STREAM_ENDLESS) &&
        pump->state == PUMP_READING) {
        pump->wait = IO_WANT_TIME;
        pump->resume_at = 0;
    }
}

static void run_pump(struct bridge *bridge, struct pump *pump)
{
    const uint64_t before = pump->bytes;
    const bool was_moving = pump_is_moving(pump);
    const bool was_bulk = pump->is_bulk;
    const struct pump_failure failure = pump_run(pump, loop_of(bridge));

    if (!was_moving)
        return;
    const bool came = take_traffic_mark(pump->source);
    const bool went = take_traffic_mark(pump->sink);
    if (came || went || pump->bytes != before || !pump_is_moving(pump))
        bridge->last_traffic = clock_now();
    share_time(bridge, pump, was_bulk, pump->bytes - before);
    if (pump == &bridge->in)
        counters_add(bridge->counters, COUNTER_BYTES_IN, pump->bytes - before);
    if (pump->sink == bridge->in.source)
        counters_add(bridge->counters, COUNTER_BYTES_OUT, pump->bytes - before);
    if (failure.stream != NULL) {
        blame(bridge, failure);
        hasten_end(opposite(bridge, pump), failure.stream);
        if (!failure.in_read)
            pump_discard(pump);
    } else if (pump->state == PUMP_DONE) {
        request_review(bridge);
    }
}

static bool watches_reader(const struct pump *pump)
{
    return pump->state == PUMP_READING && stream_can(pump->sink, STREAM_SHOWS_READER_LEFT) &&
           !pump->sink->reader_left;
}

static int pump_mask(const struct pump *pump, const struct stream *stream)
{
    return (pump_awaited(pump) == stream ? io_mask(pump->wait) : AE_NONE) |
           (pump->sink == stream && watches_reader(pump) ? AE_READABLE : AE_NONE);
}

static bool watch(struct bridge *bridge, const struct stream *stream)
{
    const int mask = pump_mask(&bridge->in, stream) | pump_mask(&bridge->out, stream);

    return stream_watch(stream, loop_of(bridge), mask, on_event, bridge);
}

static bool watch_all(struct bridge *bridge)
{
    return watch(bridge, bridge->in.source) && watch(bridge, bridge->in.sink) &&
           (bridge->out.source == bridge->in.sink || watch(bridge, bridge->out.source));
}

/* A socket whose EOF was read can't be watched, so nothing would tell that its peer is gone. */
static bool has_unwatched_sink(struct bridge *bridge, const struct pump *pump)
{
    return pump->state == PUMP_READING && stream_can(pump->sink, STREAM_DUPLEX) &&
           !pump->sink->reader_left && opposite(bridge, pump)->state == PUMP_DONE &&
           pump->source != pump->sink;
}

/* Nor is a source watched while its pump is held back, which matters where patience runs out. */
static bool has_unwatched_source(const struct bridge *bridge, const struct pump *pump)
{
    return pump->state == PUMP_WRITING && stream_can(pump->source, STREAM_TCP_LINK) &&
           bridge->policy->reset_patience != FOREVER;
}

static bool awaits_quiet(const struct bridge *bridge, const struct pump *pump)
{
    return stream_can(pump->source, STREAM_ENDLESS) && pump->state == PUMP_READING &&
           stream_base(pump->source)->is_shut && bridge->policy->quiet_time != FOREVER &&
           bridge->failed_stream == NULL;
}

/* Past the limit, it is waiting for the stream's own queue to drain. */
static usec quiet_deadline(const struct bridge *bridge, usec now)
{
    const usec silence = now - bridge->last_traffic;
    const usec limit = bridge->policy->quiet_time;

    if (!awaits_quiet(bridge, &bridge->in) && !awaits_quiet(bridge, &bridge->out))
        return FOREVER;
    return now + (silence < limit ? bridge_next_look(silence, limit) : io_backoff(silence).delay);
}

static usec pump_deadline(struct bridge *bridge, const struct pump *pump, usec now)
{
    if (pump->wait == IO_WANT_TIME)
        return pump->resume_at;
    if (has_unwatched_sink(bridge, pump))
        return now + usec_clamp(now - bridge->last_traffic, 50 * MILLISECOND, SECOND);
    return has_unwatched_source(bridge, pump) ? now + SECOND : FOREVER;
}

/* The timer is only ever brought forward. When it fires early, it is simply set again. */
static void schedule(struct bridge *bridge, usec now)
{
    const usec silence = now - bridge->last_traffic;
    usec due =
        usec_min(pump_deadline(bridge, &bridge->in, now), pump_deadline(bridge, &bridge->out, now));

    due = usec_min(usec_min(due, bridge->review_at), quiet_deadline(bridge, now));
    if (bridge->phase != BRIDGE_OPEN || bridge->failed_stream != NULL)
        due = usec_min(due, now + io_backoff(silence).delay);
    if (bridge->policy->idle_timeout != FOREVER)
        due = usec_min(due, now + bridge_next_look(silence, bridge->policy->idle_timeout));
    if (due < bridge->timer.due)
        timer_start(&bridge->timer, due - now);
}

static void review_if_due(struct bridge *bridge, usec now)
{
    if (bridge->review_at > now)
        return;
    bridge->review_at = FOREVER;
    const usec delay = bridge->hooks->review(bridge);
    bridge->review_at = usec_min(bridge->review_at, now + delay);
}

/* Brings the phase, the events and the timer in line with the pumps, or ends the bridge. */
static void settle(struct bridge *bridge, usec now)
{
    review_if_due(bridge, now);
    if (!bridge_has_ended(bridge)) {
        if (watch_all(bridge)) {
            schedule(bridge, now);
            return;
        }
        blame(bridge, (struct pump_failure){bridge->in.source, errno, false});
    }
    bridge_stop(bridge, bridge->failed_stream != NULL      ? BRIDGE_BROKEN
                        : bridge->phase == BRIDGE_STOPPING ? BRIDGE_STOPPED
                                                           : BRIDGE_DONE);
}

static void note_reader_left(struct bridge *bridge, struct pump *pump, int error)
{
    if (error != 0) {
        blame(bridge, (struct pump_failure){pump->sink, error, false});
        pump_drop(pump, loop_of(bridge));
    } else {
        pump->sink->reader_left = true;
        request_review(bridge);
    }
}

static void wake(struct bridge *bridge, struct pump *pump, int fd, int mask)
{
    if ((io_mask(pump->wait) & mask) != 0 && stream_has_descriptor(pump_awaited(pump), fd)) {
        run_pump(bridge, pump);
    } else if (watches_reader(pump) && pump->sink->fd == fd && (mask & AE_READABLE) != 0 &&
               fd_poll(fd, POLLIN, 0) != 0) {
        const struct io_result result = stream_flush(pump->sink);

        note_reader_left(bridge, pump, result.state == IO_ERROR ? result.error : 0);
    }
}

static bool awaits_input(const struct pump *pump)
{
    return pump->state == PUMP_READING && pump->wait == IO_WANT_READ;
}

static bool is_plainly_reading(const struct bridge *bridge)
{
    return awaits_input(&bridge->in) && !bridge->in.sink->reader_left &&
           (awaits_input(&bridge->out) || bridge->in.sink == bridge->in.source);
}

static void on_event(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct bridge *bridge = data;
    const bool was_reading = is_plainly_reading(bridge);

    wake(bridge, &bridge->in, fd, mask);
    wake(bridge, &bridge->out, fd, mask);
    if (!was_reading || !is_plainly_reading(bridge))
        settle(bridge, clock_now());
}

void bridge_wake(struct bridge *bridge)
{
    const bool was_reading = is_plainly_reading(bridge);

    if (!awaits_input(&bridge->in))
        return;
    run_pump(bridge, &bridge->in);
    if (!was_reading || !is_plainly_reading(bridge))
        settle(bridge, clock_now());
}

/* A reset after a half-close is passed on. But a peer that has got everything may simply leave,
 * if the policy says so or its socket knows no reset. */
static void probe_sink(struct bridge *bridge, struct pump *pump)
{
    const int error = stream_failure(pump->sink);
    const bool may_leave =
        bridge->policy->lets_peer_leave || !stream_can(pump->sink, STREAM_TCP_LINK);

    if (error != 0)
        note_reader_left(bridge, pump, may_leave && !bridge_has_undelivered(pump) ? 0 : error);
}

static void wake_by_time(struct bridge *bridge, struct pump *pump, usec now)
{
    if (pump->wait == IO_WANT_TIME && pump->resume_at <= now)
        run_pump(bridge, pump);
    else if (has_unwatched_sink(bridge, pump) && now - bridge->last_traffic >= 50 * MILLISECOND)
        probe_sink(bridge, pump);
    else if (has_unwatched_source(bridge, pump) && stream_failure(pump->source) != 0)
        blame(bridge, (struct pump_failure){pump->source, stream_failure(pump->source), false});
}

static void end_if_quiet(struct bridge *bridge, struct pump *pump)
{
    const usec limit = bridge->policy->quiet_time;

    if (!awaits_quiet(bridge, pump) || (limit > 0 && bridge_silence(bridge, limit) < limit) ||
        pump->state != PUMP_READING || stream_unsent(pump->source) > 0)
        return;
    pump->assumes_end = true;
    run_pump(bridge, pump);
}

static bool is_idle(struct bridge *bridge, usec now)
{
    const usec limit = bridge->policy->idle_timeout;

    return now - bridge->last_traffic >= limit / 8 && bridge_silence(bridge, limit) >= limit;
}

static void on_time(struct timer *timer)
{
    struct bridge *bridge = CONTAINER_OF(timer, struct bridge, timer);
    const usec now = clock_now();

    wake_by_time(bridge, &bridge->in, now);
    wake_by_time(bridge, &bridge->out, now);
    end_if_quiet(bridge, &bridge->in);
    end_if_quiet(bridge, &bridge->out);
    if (is_idle(bridge, now))
        bridge_stop(bridge, bridge->failed_stream != NULL ? BRIDGE_BROKEN : BRIDGE_IDLE);
    else
        settle(bridge, clock_now());
}

void bridge_init(struct bridge *bridge, struct loop *loop, const struct bridge_hooks *hooks,
                 const struct bridge_policy *policy, struct counters *counters)
{
    *bridge = (struct bridge){
        .hooks = hooks, .policy = policy, .counters = counters, .review_at = FOREVER};
    timer_init(&bridge->timer, &loop->timers, on_time);
}

void bridge_start(struct bridge *bridge, struct stream *peer, struct stream *sink,
                  struct stream *source)
{
    /* A client has usually spoken by now. */
    pump_init(&bridge->in, peer, sink != NULL ? sink : peer, bridge->policy->in_eof, true);
    pump_init(&bridge->out, source != NULL ? source : peer, peer, bridge->policy->out_eof, false);
    if (source == NULL)
        pump_drop(&bridge->out, loop_of(bridge));
    bridge->last_traffic = clock_now();
    request_review(bridge);
    on_time(&bridge->timer);
}

void bridge_stop(struct bridge *bridge, enum bridge_reason reason)
{
    pump_drop(&bridge->in, loop_of(bridge));
    pump_drop(&bridge->out, loop_of(bridge));
    watch_all(bridge);
    timer_stop(&bridge->timer);
    bridge->hooks->on_end(bridge, reason);
}

void bridge_fail_sink(struct bridge *bridge, struct pump *pump, int error)
{
    stream_fail(stream_base(pump->sink), error);
    shutdown(pump->sink->fd, SHUT_RD);
    note_reader_left(bridge, pump, error);
    settle(bridge, clock_now());
}

static bool pump_can_move(const struct pump *pump)
{
    return pump->buffer == NULL && pump->pipe == NULL && stream_can_move(pump->source) &&
           stream_can_move(pump->sink);
}

bool bridge_can_move(const struct bridge *bridge)
{
    return bridge->phase == BRIDGE_OPEN && bridge->failed_stream == NULL &&
           pump_can_move(&bridge->in) && pump_can_move(&bridge->out);
}

void bridge_suspend(struct bridge *bridge)
{
    stream_unwatch(bridge->in.source, loop_of(bridge));
    stream_unwatch(bridge->in.sink, loop_of(bridge));
    stream_unwatch(bridge->out.source, loop_of(bridge));
    timer_stop(&bridge->timer);
}

void bridge_resume(struct bridge *bridge, struct loop *loop, struct counters *counters)
{
    bridge->counters = counters;
    stream_move(bridge->in.source, loop);
    stream_move(bridge->in.sink, loop);
    stream_move(bridge->out.source, loop);
    timer_init(&bridge->timer, &loop->timers, on_time);
    on_time(&bridge->timer);
}

static usec measure_silence(struct bridge *bridge)
{
    const size_t unsent = stream_unsent(bridge->in.sink) + stream_unsent(bridge->out.sink);
    const usec now = clock_now();
    const bool is_paced = bridge->in.wait == IO_WANT_TIME || bridge->out.wait == IO_WANT_TIME;

    if ((unsent & UNSENT_MASK) != bridge->last_unsent || (is_paced && bridge->phase == BRIDGE_OPEN))
        bridge->last_traffic = now;
    bridge->last_unsent = unsent & UNSENT_MASK;
    return now - bridge->last_traffic;
}

usec bridge_silence(struct bridge *bridge, usec limit)
{
    const usec silence = measure_silence(bridge);

    if (silence < limit)
        return silence;
    run_pump(bridge, &bridge->in);
    run_pump(bridge, &bridge->out);
    return measure_silence(bridge);
}

usec bridge_next_look(usec silence, usec limit)
{
    return usec_clamp(limit - silence, MILLISECOND, usec_max(limit / 4, MILLISECOND));
}
