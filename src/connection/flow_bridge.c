#include "connection/flow_bridge.h"

#include <poll.h>
#include <stdlib.h>

#include "layer/handshake.h"
#include "util/fd.h"

#define TAP_PAUSE (10 * MILLISECOND)

struct flow_bridge {
    struct stream client; /* below the layers */
    struct flow *flow;
    struct bridge bridge;
    struct counters framed_bytes; /* for the bridge; the flow counts what the frames hold */
    struct datagram *incoming;    /* of the batch that is being forwarded */
    int error;                    /* that the review has found in the target */
    bool has_backlog;             /* at the end: frames, or a part of one, were not written */
    bool is_running;
    bool is_in_call; /* an end is left to the caller */
};

static struct flow_bridge *self_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct flow_bridge, client);
}

/* The client's stream. */

static struct io_result client_receive(struct stream *stream, struct datagram_taker *taker)
{
    struct flow_bridge *self = self_of(stream);
    struct flow *flow = self->flow;
    const bool is_queued = flow->queue.first != NULL;
    struct datagram *list = is_queued ? flow->queue.first : self->incoming;

    if (list == NULL)
        return io_state(IO_WANT_READ);
    struct datagram *rest = taker->take(taker, list);
    for (; list != rest; list = list->next)
        flow->bytes_in += list->size;
    if (is_queued) {
        datagram_queue_trim(&flow->queue, rest, &flow->hub->queued_bytes);
        flow_table_touch(&flow->hub->table, &flow->entry, clock_now());
    } else {
        self->incoming = rest;
    }
    return io_moved(0);
}

static struct io_result client_send(struct stream *stream, struct datagram **list)
{
    struct flow *flow = self_of(stream)->flow;

    if (datagram_tap_holds(&flow->hub->tap, &flow->rule->options.tap, TAP_SENT))
        return io_pause(TAP_PAUSE);
    flow_reply(flow, *list);
    *list = NULL;
    return io_moved(0);
}

static bool client_holds_input(const struct stream *stream)
{
    const struct flow_bridge *self = (const struct flow_bridge *)stream;

    return self->flow->queue.first != NULL || self->incoming != NULL;
}

/* The end. */

static void end_flow(struct flow_bridge *self)
{
    const struct bridge *bridge = &self->bridge;
    struct fault fault;

    if (bridge->failed_stream == NULL && self->error == 0) {
        flow_end(self->flow, "closed by the target");
        return;
    }
    if (bridge->failed_stream != NULL)
        stream_explain(bridge->failed_stream, bridge->error, &fault);
    else
        stream_explain(bridge->in.sink, self->error, &fault);
    fault_add_context(&fault, "%s", transport_name(self->flow->target, false).text);
    flow_fail(self->flow, &fault);
}

static void on_end(struct bridge *bridge, enum bridge_reason reason)
{
    struct flow_bridge *self = CONTAINER_OF(bridge, struct flow_bridge, bridge);

    self->is_running = false;
    if (!self->is_in_call)
        end_flow(self);
}

/* The pumps forget what they hold when the bridge stops. */
static void note_backlog(struct flow_bridge *self)
{
    self->has_backlog =
        pump_is_holding(&self->bridge.in) || stream_holds_input(self->bridge.in.source);
}

/* A client that keeps sending would hold its flow to a target that has ended or vanished. */
static usec review(struct bridge *bridge)
{
    struct flow_bridge *self = CONTAINER_OF(bridge, struct flow_bridge, bridge);
    const struct net_options *options = &self->flow->rule->options.net;
    const bool watches = options->keepalive > 0 && stream_can(bridge->in.sink, STREAM_TCP_LINK);

    if (watches && sockets_judge_delivery(bridge->in.sink->fd, options) == DELIVERY_HOPELESS)
        self->error = ETIMEDOUT;
    if (self->error != 0 || bridge->out.state == PUMP_DONE) {
        note_backlog(self);
        bridge_give_up(bridge);
    }
    return watches ? delivery_watch_interval(options->keepalive) : FOREVER;
}

static void close_target(struct stream *source, struct stream *sink, bool abort)
{
    if (source != sink)
        stream_close(&source, abort);
    stream_close(&sink, abort);
}

void flow_bridge_free(struct flow_bridge *self)
{
    if (self == NULL)
        return;
    struct bridge *bridge = &self->bridge;
    self->is_in_call = true;
    if (self->is_running) {
        note_backlog(self);
        bridge_stop(bridge, BRIDGE_STOPPED);
    }
    close_target(bridge->out.source, bridge->in.sink,
                 bridge->failed_stream != NULL || self->error != 0 || self->has_backlog);
    stream_close(&bridge->in.source, false);
    free(self);
}

/* The start. */

/* The stream with the listener's layers, none of which has a handshake. NULL when memory is short.
 */
static struct stream *wrap_client(struct flow_bridge *self)
{
    static const struct stream_ops ops = {
        .receive = client_receive, .send = client_send, .holds_input = client_holds_input};
    struct handshake handshake = {.loop = &self->flow->hub->worker->loop};

    self->client = (struct stream){
        .ops = &ops, .fd = -1, .abilities = STREAM_DUPLEX | STREAM_MESSAGES, .is_borrowed = true};
    handshake_init(&handshake, &self->flow->first_rule->left);
    handshake.stream = &self->client;
    if (handshake_run(&handshake) != IO_DONE)
        stream_close(&handshake.stream, true);
    handshake_release(&handshake);
    return handshake.stream;
}

void flow_bridge_start(struct flow *flow, struct stream *source, struct stream *sink)
{
    static const struct bridge_hooks hooks = {.review = review, .on_end = on_end};
    static const struct bridge_policy policy = {.in_eof = PUMP_EOF_PASS,
                                                .out_eof = PUMP_EOF_PASS,
                                                .idle_timeout = FOREVER,
                                                .quiet_time = FOREVER,
                                                .reset_patience = FOREVER};
    struct flow_bridge *self = calloc(1, sizeof *self);
    struct stream *client = NULL;

    sink = sink != NULL ? sink : source;
    if (self != NULL) {
        self->flow = flow;
        client = wrap_client(self);
    }
    if (client == NULL) {
        free(self);
        close_target(source, sink, true);
        flow_end(flow, "out of memory");
        return;
    }
    flow->bridge = self;
    self->is_running = true;
    bridge_init(&self->bridge, &flow->hub->worker->loop, &hooks, &policy, &self->framed_bytes);
    bridge_start(&self->bridge, client, sink, source);
}

void flow_bridge_forward(struct flow_bridge *self, struct datagram *list)
{
    self->incoming = list;
    self->is_in_call = true;
    bridge_wake(&self->bridge);
    self->is_in_call = false;
    flow_enqueue(self->flow, self->incoming);
    self->incoming = NULL;
    if (!self->is_running)
        end_flow(self);
}

bool flow_bridge_has_input(const struct flow_bridge *self)
{
    return (fd_poll(self->bridge.out.source->fd, POLLIN, 0) & POLLIN) != 0;
}
