#include "connection/internal.h"

#include <stdlib.h>

#include "connection/balance.h"

struct address_name connection_peer_name(const struct connection *connection)
{
    const struct endpoint *left = &connection->rule->left;
    struct address_name name;
    struct text text = text_on(name.text, sizeof name.text);

    if (!left->listens || (!left->is_shared && !ip_is_set(&connection->peer)))
        return transport_name(left, false);
    text_add(&text, "client");
    /* A server's lines about a client start with its address anyway. */
    if (!left->is_shared)
        text_add(&text, " %s", ip_host_and_port(&connection->peer).text);
    return name;
}

/* Closing. */

static void release(struct connection *connection)
{
    list_remove(&connection->node);
    connection->worker->load--;
    rule_release(connection->rule);
    free(connection);
}

static void try_to_close(struct timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, struct connection, closing.timer);
    struct connection_closing *closing = &connection->closing;
    const struct io_result result =
        closing->sink != NULL
            ? stream_finish(closing->sink, closing->end, clock_now() - closing->since)
            : io_moved(0);

    if (result.state == IO_WANT_TIME) {
        timer_start(timer, result.delay);
        return;
    }
    if (result.state == IO_ERROR) {
        struct fault fault;

        stream_explain(closing->sink, result.error, &fault);
        fault_add_context(&fault, "%s", transport_name(connection->target, true).text);
        connection->owner->hooks->on_error(connection, &fault);
    }
    stream_close(&closing->sink, closing->end != STREAM_END_CLEAN);
    connection->owner->hooks->on_close(connection->owner, connection->rule);
    release(connection);
}

static void close_right(struct connection *connection, struct stream *sink, enum stream_end end)
{
    connection->state = CONNECTION_CLOSING;
    connection->closing =
        (struct connection_closing){.sink = sink, .end = end, .since = clock_now()};
    timer_init(&connection->closing.timer, &connection->worker->loop.timers, try_to_close);
    try_to_close(&connection->closing.timer);
}

static void report_end(const struct connection *connection, const struct connection_result *result)
{
    counters_add(connection_counters(connection), COUNTER_ENDED, 1);
    connection->owner->hooks->on_end(connection, result);
}

void connection_fail(struct connection *connection, const struct fault *fault)
{
    const struct endpoint *left = &connection->rule->left;
    struct connection_result result = {CONNECTION_UNOPENED, *fault,
                                       connection->state == CONNECTION_OPENING_RIGHT, 0, 0};

    if (!result.blames_right && left->listens && !left->is_shared)
        fault_add_context(&result.fault, "%s", connection_peer_name(connection).text);
    report_end(connection, &result);
    close_right(connection, NULL, STREAM_END_ABORT);
}

/* The end of the bridge. */

static void explain_failure(const struct connection *connection, struct connection_result *result)
{
    const struct bridge *bridge = &connection->bridge;
    const struct stream *failed = bridge->failed_stream;

    result->outcome = CONNECTION_BROKEN;
    result->blames_right = failed != bridge->in.source;
    stream_explain(failed, bridge->error, &result->fault);
    fault_add_context(&result->fault, "%s",
                      result->blames_right
                          ? transport_name(connection->target, failed == bridge->in.sink).text
                          : connection_peer_name(connection).text);
}

static void judge(struct connection *connection, enum bridge_reason reason,
                  struct connection_result *result)
{
    struct bridge *bridge = &connection->bridge;

    result->outcome = reason == BRIDGE_STOPPED ? CONNECTION_CANCELLED : CONNECTION_CLOSED;
    result->blames_right = false;
    result->bytes_in = bridge->in.bytes;
    result->bytes_out = bridge_bytes_out(bridge);
    fault_clear(&result->fault);
    if (reason == BRIDGE_IDLE) {
        result->outcome = CONNECTION_IDLE;
        fault_record(&result->fault, STATUS_TIMEOUT, 0, "%s: idle timeout after %s",
                     connection_peer_name(connection).text,
                     text_duration(bridge->policy->idle_timeout).text);
    } else if (reason != BRIDGE_BROKEN && connection->rule->end_policy.may_leave) {
        leaving_judge(connection, reason, &result->fault);
    }
    if (bridge->failed_stream != NULL)
        explain_failure(connection, result);
    /* A datagram target can refuse only once it is sent something. */
    if (result->blames_right && result->fault.status == STATUS_REFUSED)
        balance_report(connection->target, false);
}

/* The left side is closed cleanly only if it has all of a stream that ended cleanly. */
static bool resets_left(const struct connection *connection, enum bridge_reason reason)
{
    if (reason == BRIDGE_BROKEN || reason == BRIDGE_IDLE)
        return true;
    return connection->rule->end_policy.may_leave ? !connection->leaving->is_clean
                                                  : reason != BRIDGE_DONE;
}

static void on_bridge_end(struct bridge *bridge, enum bridge_reason reason)
{
    struct connection *connection = CONTAINER_OF(bridge, struct connection, bridge);
    struct stream *left = bridge->in.source;
    struct stream *source = bridge->out.source;
    struct stream *sink = bridge->in.sink;
    const enum stream_end end = reason == BRIDGE_DONE            ? STREAM_END_CLEAN
                                : connection->worker->is_exiting ? STREAM_END_EXIT
                                                                 : STREAM_END_ABORT;
    struct connection_result result;

    judge(connection, reason, &result);
    report_end(connection, &result);
    if (sink == left)
        sink = NULL;
    else if (source != sink)
        stream_close(&source, end != STREAM_END_CLEAN);
    stream_close(&left, resets_left(connection, reason));
    close_right(connection, sink, end);
}

void connection_bridge(struct connection *connection, struct stream *left, struct stream *source,
                       struct stream *sink)
{
    static const struct bridge_hooks staying = {.on_end = on_bridge_end};
    static const struct bridge_hooks leaving = {.review = leaving_review, .on_end = on_bridge_end};
    const struct end_policy *policy = &connection->rule->end_policy;

    connection->state = CONNECTION_BRIDGED;
    pool_fill_reserve(&connection->worker->loop.pool);
    delivery_watch_start(&connection->worker->deliveries, connection->rule->options.net.keepalive);
    if (connection->owner->hooks->on_open != NULL)
        connection->owner->hooks->on_open(connection);
    bridge_init(&connection->bridge, &connection->worker->loop,
                policy->may_leave ? &leaving : &staying, &policy->bridge,
                connection_counters(connection));
    bridge_start(&connection->bridge, left, sink, source);
}

bool connection_start(struct worker *worker, struct rule *rule, struct connection_owner *owner,
                      struct accepted client)
{
    struct connection *connection =
        calloc(1, sizeof *connection + rule->end_policy.may_leave * sizeof(struct leaving));

    if (connection != NULL) {
        *connection =
            (struct connection){.worker = worker,
                                .rule = rule_retain(rule),
                                .owner = owner,
                                .id = client.id != 0 ? client.id : log_new_id(worker->loop.log),
                                .started = clock_now(),
                                .peer = client.peer};
        list_init(&connection->node);
        worker->load++;
        if (opening_start(connection, client.stream))
            return true;
        release(connection);
    }
    stream_close(&client.stream, true);
    return false;
}

/* Even a pause may be the middle of a stream, which must not look whole to its receiver. */
void connection_cancel(struct connection *connection)
{
    if (connection->state == CONNECTION_BRIDGED) {
        if (connection->rule->end_policy.may_leave)
            leaving_interrupt(connection);
        bridge_stop(&connection->bridge, BRIDGE_STOPPED);
    } else if (connection->state == CONNECTION_CLOSING) {
        timer_stop(&connection->closing.timer);
        close_right(connection, connection->closing.sink, STREAM_END_EXIT);
    } else {
        opening_cancel(connection->opening);
        report_end(connection, &(struct connection_result){.outcome = CONNECTION_CANCELLED});
        close_right(connection, NULL, STREAM_END_EXIT);
    }
}

void connection_end_all(struct worker *worker)
{
    worker->is_exiting = true;
    LIST_EACH (node, &worker->connections)
        connection_cancel(CONTAINER_OF(node, struct connection, node));
    while (!list_is_empty(&worker->connections) &&
           loop_turn(&worker->loop, AE_TIME_EVENTS) != AE_ERR)
        continue;
}
