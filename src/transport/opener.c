#include "transport/opener.h"

#include <errno.h>

/* How long a handshake rests when a layer asks for time. */
#define PAUSE (20 * MILLISECOND)

static const struct transport *transport_in(const struct opener *opener)
{
    return opener->handshake.endpoint->transport;
}

static void wind_up(struct opener *opener)
{
    struct handshake *handshake = &opener->handshake;

    timer_stop(&opener->deadline);
    time_share_withdraw(&opener->turn);
    if (handshake->stream != NULL)
        stream_unwatch(handshake->stream, handshake->loop);
    handshake_release(handshake);
    opener->state = OPENER_IDLE;
}

static void discard(struct opener *opener, bool abort)
{
    wind_up(opener);
    stream_close(&opener->handshake.stream, abort);
    stream_close(&opener->sink, abort);
}

void opener_failed(struct opener *opener)
{
    if (!opener->handshake.endpoint->listens && transport_in(opener)->blame != NULL)
        transport_in(opener)->blame(opener);
    discard(opener, !opener->handshake.has_told_peer);
    opener->done(opener);
}

/* Most opens that need no dial are over at once, and are spared the timer. */
static void start_deadline(struct opener *opener)
{
    if (!timer_is_running(&opener->deadline))
        timer_start_deadline(&opener->deadline, opener->started + opener->timeout - clock_now());
}

/* A handshake takes its memory some time after the accept, so it is asked for again here. */
static enum io_state run_handshake(struct handshake *handshake)
{
    if (handshake->stream == NULL || *handshake->layer == NULL)
        return IO_DONE;
    if (pool_admits_client(&handshake->loop->pool))
        return handshake_run(handshake);
    fault_record(&handshake->fault, STATUS_REFUSED, ENOMEM, "%s", "");
    return IO_ERROR;
}

static void on_event(aeEventLoop *ae, int fd, void *data, int mask);

static void advance(struct task *turn)
{
    struct opener *opener = CONTAINER_OF(turn, struct opener, turn);
    struct handshake *handshake = &opener->handshake;

    if (opener->queued_at != 0)
        opener->started += clock_now() - opener->queued_at;
    opener->queued_at = 0;
    const enum io_state state = run_handshake(handshake);
    if (state == IO_DONE) {
        wind_up(opener);
        opener->is_open = true;
        opener->done(opener);
    } else if (state == IO_ERROR) {
        opener_failed(opener);
    } else if (stream_watch(handshake->stream, handshake->loop, io_mask(state), on_event, opener)) {
        if (state == IO_WANT_TIME)
            timer_start(&opener->deadline, PAUSE);
        start_deadline(opener);
    } else {
        fault_record(&handshake->fault, STATUS_REFUSED, errno, "%s", "");
        opener_failed(opener);
    }
}

/* A crowd of handshakes must not hold up open connections. Waiting for its turn is not the peer's
 * fault, and so does not count against the deadline. */
static void on_event(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct opener *opener = data;
    struct loop *loop = opener->handshake.loop;

    if (!time_share_has_room(&loop->handshakes)) {
        stream_unwatch(opener->handshake.stream, loop);
        timer_stop(&opener->deadline);
        opener->queued_at = clock_now();
    }
    time_share_run(&loop->handshakes, &opener->turn, opener->handshake.endpoint->options);
}

void opener_connected(struct opener *opener, struct stream *stream, struct stream *sink)
{
    opener->handshake.stream = stream;
    opener->sink = sink;
    opener->state = OPENER_HANDSHAKING;
    if (stream != NULL && *opener->handshake.layer != NULL)
        on_event(NULL, -1, opener, AE_NONE);
    else
        advance(&opener->turn);
}

void opener_expire(struct opener *opener)
{
    const bool is_connecting = opener->state == OPENER_CONNECTING;
    const usec took = usec_min(clock_now() - opener->started, opener->timeout);

    fault_record(&opener->handshake.fault, STATUS_TIMEOUT, 0, "timed out after %s%s",
                 text_duration(took).text,
                 is_connecting ? transport_in(opener)->activity(opener)
                               : handshake_activity(&opener->handshake));
    if (is_connecting)
        transport_in(opener)->cancel(opener);
    opener_failed(opener);
}

static void on_deadline(struct timer *timer)
{
    struct opener *opener = CONTAINER_OF(timer, struct opener, deadline);

    if (opener->state == OPENER_CONNECTING && opener->dial.is_decided)
        timer_start_deadline(timer, 0); /* the dial has its result, and is about to tell */
    else if (opener->state == OPENER_HANDSHAKING && clock_now() < opener->started + opener->timeout)
        on_event(NULL, -1, opener, AE_NONE); /* the end of a pause */
    else
        opener_expire(opener);
}

void opener_init(struct opener *opener, struct resolver *resolver, struct counters *counters)
{
    opener->handshake.loop = resolver->loop;
    memset(&opener->handshake.client, 0, sizeof opener->handshake.client);
    opener->handshake.id = 0;
    opener->handshake.rule_name = NULL;
    list_init(&opener->dial.lookup.node);
    opener->resolver = resolver;
    opener->counters = counters;
    opener->defers_keepalive = false;
    opener->state = OPENER_IDLE;
    task_init(&opener->turn, advance);
    timer_init(&opener->deadline, &resolver->loop->timers, on_deadline);
}

void opener_start(struct opener *opener, const struct endpoint *endpoint, struct stream *accepted,
                  usec timeout, opener_done *done)
{
    handshake_init(&opener->handshake, endpoint);
    opener->sink = NULL;
    opener->is_open = false;
    opener->dial.is_decided = false;
    opener->dial.peer.any.sa_family = AF_UNSPEC;
    opener->state = OPENER_CONNECTING;
    opener->started = clock_now();
    opener->queued_at = 0;
    opener->timeout = timeout;
    opener->done = done;
    if (accepted != NULL) {
        if (endpoint->transport->adopt != NULL)
            endpoint->transport->adopt(accepted, opener->handshake.loop);
        opener_connected(opener, accepted, NULL);
        return;
    }
    if (endpoint->transport->cancel != NULL)
        start_deadline(opener);
    endpoint->transport->open(opener);
}

bool opener_is_looking_up(const struct opener *opener)
{
    return opener->state == OPENER_CONNECTING && lookup_is_pending(&opener->dial.lookup);
}

void opener_cancel(struct opener *opener)
{
    if (opener->state == OPENER_CONNECTING)
        transport_in(opener)->cancel(opener);
    if (opener->state != OPENER_IDLE)
        discard(opener, true);
}
