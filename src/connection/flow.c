#include "connection/flow.h"

#include <poll.h>
#include <stdlib.h>

#include "connection/failover.h"
#include "connection/flow_bridge.h"
#include "connection/succession.h"
#include "net/nc_messages.h"
#include "report/access_log.h"
#include "transport/datagram_stream.h"
#include "util/fd.h"

struct flow_setup {
    struct flow *flow;
    struct failover failover;
    bool is_dialling;
};

static void on_event(aeEventLoop *ae, int fd, void *data, int mask);

static struct loop *loop_of(const struct flow *flow)
{
    return &flow->hub->worker->loop;
}

static size_t trim_queue(struct flow *flow, const struct datagram *rest)
{
    return datagram_queue_trim(&flow->queue, rest, &flow->hub->queued_bytes);
}

static void stop_dialling(struct flow *flow)
{
    if (flow->setup != NULL && flow->setup->is_dialling)
        failover_cancel(&flow->setup->failover);
}

const struct opener *flow_opener(const struct flow *flow)
{
    return flow->setup != NULL ? &flow->setup->failover.opener : NULL;
}

void flow_end(struct flow *flow, const char *reason)
{
    struct flow_hub *hub = flow->hub;

    stop_dialling(flow);
    free(flow->setup);
    flow_bridge_free(flow->bridge);
    datagram_link_close(&flow->upstream);
    flow_hub_count(hub, COUNTER_DROPPED, trim_queue(flow, NULL));
    flow_hub_count(hub, COUNTER_ENDED, 1);
    if (loop_of(flow)->log->options.verbose)
        access_log_closed(loop_of(flow)->log,
                          &(struct access_log_entry){
                              flow_subject(flow), address_name(&flow->target->address).text,
                              flow->bytes_in, flow->bytes_out, flow->started, reason});
    flow_table_remove(&hub->table, &flow->entry);
    admission_leave(hub->admission, 1);
    rule_release(flow->rule);
    rule_release(flow->first_rule);
    free(flow);
}

/* The client's next datagram starts a new flow, to another target if there is one. */
void flow_fail(struct flow *flow, const struct fault *fault)
{
    struct log *log = loop_of(flow)->log;

    flow_hub_count(flow->hub, COUNTER_FAILED, 1);
    if (!log->options.verbose)
        access_log_error(log, &flow->hub->stats->errors, flow_subject(flow), fault->text);
    flow_end(flow, fault->text);
}

static void show(struct flow *flow, enum tap_direction direction, const struct datagram *list)
{
    struct flow_hub *hub = flow->hub;

    if (tap_is_wanted(&flow->rule->options.tap))
        datagram_tap_show(
            &hub->tap,
            (struct datagram_tap_source){&flow->rule->options.tap, hub->stats->name.text, flow->id,
                                         &flow->entry.route, hub->sockets[flow->entry.socket].fd},
            direction, list);
}

size_t flow_hub_reply(struct flow_hub *hub, size_t socket, struct datagram *list)
{
    size_t bytes = 0;

    while (list != NULL) {
        const struct datagram_outcome outcome = datagram_send(&hub->sockets[socket], list);

        bytes += outcome.bytes;
        flow_hub_count(hub, COUNTER_DROPPED, outcome.dropped + (outcome.rest != NULL));
        list = outcome.rest != NULL ? outcome.rest->next : NULL;
    }
    flow_hub_count(hub, COUNTER_BYTES_OUT, bytes);
    return bytes;
}

void flow_reply(struct flow *flow, struct datagram *list)
{
    for (struct datagram *one = list; one != NULL; one = one->next)
        one->route = &flow->entry.route;
    flow->awaits_reply = false;
    show(flow, TAP_SENT, list);
    flow->bytes_out += flow_hub_reply(flow->hub, flow->entry.socket, list);
    flow_table_touch(&flow->hub->table, &flow->entry, clock_now());
}

void flow_enqueue(struct flow *flow, const struct datagram *list)
{
    flow_hub_count(flow->hub, COUNTER_DROPPED,
                   datagram_queue_add(&flow->queue, list, &flow->hub->queued_bytes));
}

bool flow_has_input(const struct flow *flow)
{
    if (flow->bridge != NULL)
        return flow_bridge_has_input(flow->bridge);
    return (fd_poll(flow->upstream.socket.fd, POLLIN, 0) & POLLIN) != 0;
}

/* Returns 0, or the error that the socket had to report. */
static int pass_replies(struct flow *flow)
{
    const struct datagram_arrival arrival = datagram_link_receive(&flow->upstream, SIZE_MAX);

    flow_hub_count(flow->hub, COUNTER_DROPPED, arrival.dropped);
    if (arrival.first != NULL)
        flow_reply(flow, arrival.first);
    return arrival.error;
}

static void fail_as_refused(struct flow *flow)
{
    struct fault fault;

    fault_record(&fault, STATUS_REFUSED, flow->refusal, "%s", "");
    nc_blame(&fault, &flow->target->address, NULL);
    balance_report(flow->target, false);
    flow_fail(flow, &fault);
}

/* An error is reported ahead of the replies that came before it, so the flow ends only in the
 * loop's next turn, once they are passed on. */
static void note_error(struct flow *flow, int error)
{
    if (datagram_is_refusal(error) && flow->refusal == 0)
        flow->refusal = error;
}

static void watch(struct flow *flow)
{
    const bool has_work = flow->queue.first != NULL || flow->refusal != 0;

    flow->upstream.has_moved = false;
    if (flow->upstream.socket.fd < 0)
        fail_as_refused(flow);
    else if (!loop_watch(loop_of(flow), flow->upstream.socket.fd,
                         AE_READABLE | (has_work ? AE_WRITABLE : 0), on_event, flow))
        flow_end(flow, "out of memory");
}

/* Returns those that have to wait. */
static struct datagram *send_upstream(struct flow *flow, struct datagram *list)
{
    const struct datagram_outcome outcome = datagram_link_send(&flow->upstream, list);

    flow->bytes_in += outcome.bytes;
    flow_hub_count(flow->hub, COUNTER_DROPPED, outcome.dropped);
    note_error(flow, outcome.error);
    return outcome.rest;
}

static void pass_on(struct flow *flow)
{
    const uint64_t before = flow->bytes_out;
    const int error = pass_replies(flow);

    if (flow->refusal != 0 && flow->bytes_out == before) {
        fail_as_refused(flow);
        return;
    }
    flow_hub_count(flow->hub, COUNTER_DROPPED, error != 0);
    note_error(flow, error);
    if (flow->queue.first != NULL)
        trim_queue(flow, send_upstream(flow, flow->queue.first));
    watch(flow);
}

static void on_event(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct flow *flow = data;

    if (datagram_tap_holds(&flow->hub->tap, &flow->rule->options.tap, TAP_SENT))
        loop_unwatch(loop_of(flow), fd);
    else
        pass_on(flow);
}

void flow_hub_resume(struct flow_hub *hub)
{
    for (enum flow_age age = 0; age < FLOW_AGES; age++) {
        LIST_EACH (node, &hub->table.by_age[age]) {
            struct flow *flow = CONTAINER_OF(node, struct flow, entry.node);

            if (flow->setup == NULL && flow->bridge == NULL)
                watch(flow);
        }
    }
}

static void forward_to_link(struct flow *flow, struct datagram *list)
{
    if (flow->queue.first == NULL)
        list = send_upstream(flow, list);
    if (list == NULL && flow->refusal == 0 && !flow->upstream.has_moved)
        return;
    flow_enqueue(flow, list);
    watch(flow);
}

/* A target may never reply, so it is up until it refuses. */
static void start_link(struct flow *flow, struct stream *stream)
{
    flow->upstream = datagram_stream_detach(&stream);
    datagram_link_share_limit(&flow->upstream, &flow->hub->unanswered_bytes);
    trim_queue(flow, send_upstream(flow, flow->queue.first));
    watch(flow);
}

static void on_open(struct flow *flow, struct stream *source, struct stream *sink)
{
    free(flow->setup);
    flow->setup = NULL;
    flow->first_rule = rule_retain(flow->rule);
    if (stream_can(source, STREAM_MESSAGES))
        start_link(flow, source);
    else
        flow_bridge_start(flow, source, sink);
}

static void on_try(struct failover *failover, bool is_last)
{
    struct flow *flow = CONTAINER_OF(failover, struct flow_setup, failover)->flow;
    const struct opener *opener = &failover->opener;

    flow->target = failover->target;
    if (opener->is_open)
        on_open(flow, opener->handshake.stream, opener->sink);
    else if (is_last)
        flow_fail(flow, &opener->handshake.fault);
    else
        access_log_error(loop_of(flow)->log, &flow->hub->stats->errors, flow_subject(flow),
                         opener->handshake.fault.text);
}

/* For a PROXY header, or a tunnel. */
static struct proxy_header describe_client(const struct flow *flow)
{
    const struct datagram_route *route = &flow->entry.route;
    const union ip bound = ip_of_socket(flow->hub->sockets[flow->entry.socket].fd);
    union ip local = ip_is_set(&route->local) ? route->local : bound;

    ip_set_port(&local, ip_port(&bound));
    return (struct proxy_header){.source = ip_unmapped(&route->peer.ip),
                                 .destination = ip_unmapped(&local)};
}

/* May end the flow. */
static void start_dialling(struct flow *flow)
{
    struct failover *failover = &flow->setup->failover;

    flow->setup->is_dialling = true;
    failover_init(failover, flow->rule, &flow->hub->worker->resolver, NULL);
    if (flow->rule->options.needs_destination)
        failover->opener.handshake.client = describe_client(flow);
    failover_start(failover, NULL, on_try);
}

void flow_forward(struct flow *flow, struct datagram *list)
{
    show(flow, TAP_RECEIVED, list);
    flow->awaits_reply = true;
    if (flow->bridge != NULL) {
        flow_bridge_forward(flow->bridge, list);
    } else if (flow->setup == NULL) {
        forward_to_link(flow, list);
    } else {
        flow_enqueue(flow, list);
        if (!flow->setup->is_dialling)
            start_dialling(flow);
    }
}

/* One that is still dialling starts over, and keeps the datagrams that wait. */
void flow_follow(struct flow *flow, struct rule *rule)
{
    struct endpoint *target =
        flow->setup != NULL ? rule->targets : succession_find(rule, flow->rule, flow->target);

    if (target == NULL || target->transport->reflects ||
        !access_permits(&rule->options.access, &flow->entry.route.peer.ip)) {
        flow_end(flow, "its rule has changed");
        return;
    }
    stop_dialling(flow);
    rule_retain(rule);
    rule_release(flow->rule);
    flow->rule = rule;
    flow->target = target;
    if (flow->setup != NULL)
        start_dialling(flow);
}

struct flow *flow_open(struct flow_hub *hub, struct rule *rule, const struct datagram_route *route,
                       size_t socket)
{
    struct flow *flow = malloc(sizeof *flow);
    struct flow_setup *setup = malloc(sizeof *setup);
    const usec now = clock_now();

    if (flow != NULL)
        *flow = (struct flow){.entry = {.route = *route, .socket = socket, .last_traffic = now},
                              .hub = hub,
                              .target = rule->targets,
                              .setup = setup,
                              .upstream.socket.fd = -1,
                              .id = log_new_id(hub->worker->loop.log),
                              .started = now};
    if (flow == NULL || setup == NULL || !flow_table_add(&hub->table, &flow->entry)) {
        free(flow);
        free(setup);
        return NULL;
    }
    flow->rule = rule_retain(rule);
    flow_hub_count(hub, COUNTER_ACCEPTED, 1);
    admission_enter(hub->admission, 1);
    setup->flow = flow;
    setup->is_dialling = false;
    return flow;
}
