#include "connection/session_internal.h"

#include <stdlib.h>

#include "util/fd.h"

static struct counters *counters_of(const struct session *session)
{
    return &session->stats->counters[session->worker->index];
}

static struct log *log_of(const struct session *session)
{
    return session->worker->loop.log;
}

static struct address_name target_name(const struct session *session)
{
    struct address_name name;
    struct text text = text_on(name.text, sizeof name.text);

    if (session->target != NULL)
        return address_name(&session->target->address);
    text_add(&text, "%s",
             session->rule->mode == MODE_EXEC    ? session->rule->command[0]
             : session->rule->mode == MODE_RELAY ? "relay"
                                                 : "echo");
    return name;
}

static void record_end(const struct session *session, const char *reason, bool failed)
{
    const bool was_bridged = session->stage == SESSION_BRIDGED;
    const struct bridge *bridge = &session->bridge;
    const struct pump *replies = session->rule->mode == MODE_ECHO ? &bridge->in : &bridge->out;

    counters_add(counters_of(session), COUNTER_FAILED, failed);
    counters_add(counters_of(session), COUNTER_ENDED, 1);
    if (log_of(session)->options.verbose)
        service_stats_log_visit(log_of(session),
                                &(struct visit){&session->peer, target_name(session).text,
                                                was_bridged ? bridge->in.bytes : 0,
                                                was_bridged ? replies->bytes : 0, session->started,
                                                reason});
}

/* With -v, the line about the connection's end has the cause. */
static void log_error(const struct session *session, const char *cause)
{
    if (!log_of(session)->options.verbose)
        service_stats_log_error(session->stats, log_of(session), &session->peer, cause);
}

void session_free(struct session *session)
{
    list_remove(&session->node);
    session->worker->load--;
    service_stats_dismiss(session->stats, session_cost(session->rule));
    rule_release(session->rule);
    free(session);
}

void session_fail(struct session *session, const char *cause)
{
    log_error(session, cause);
    record_end(session, cause, true);
    command_reap(session, true);
}

static void close_streams(struct session_streams streams, bool abort)
{
    if (streams.source != streams.sink && streams.source != streams.client)
        stream_close(&streams.source, abort);
    if (streams.sink != streams.client)
        stream_close(&streams.sink, abort);
    stream_close(&streams.client, abort);
}

/* Resets are everyday events that the other side is told of; a TLS failure needs the operator. */
static void record_breakage(struct session *session)
{
    const struct bridge *bridge = &session->bridge;
    struct fault fault;

    stream_explain(bridge->failed_stream, bridge->error, &fault);
    fault_add_context(&fault, "%s",
                      bridge->failed_stream == bridge->in.source ? "client"
                                                                 : target_name(session).text);
    if (fault.status == STATUS_TLS)
        log_error(session, fault.text);
    record_end(session, fault.text, true);
}

static void on_end(struct bridge *bridge, enum bridge_reason reason, bool abort)
{
    struct session *session = CONTAINER_OF(bridge, struct session, bridge);
    const char *done = bridge->in.source_cut || bridge->out.source_cut
                           ? "closed without TLS close_notify"
                           : "closed";

    if (reason == BRIDGE_BROKEN)
        record_breakage(session);
    else
        record_end(session,
                   reason == BRIDGE_DONE   ? done
                   : reason == BRIDGE_IDLE ? "idle timeout"
                                           : "shutdown",
                   false);
    close_streams((struct session_streams){bridge->in.source, bridge->in.sink, bridge->out.source},
                  abort);
    command_reap(session, reason != BRIDGE_DONE);
}

static bool add_layers(const struct session *session, struct session_streams *streams)
{
    const bool is_duplex = streams->source == streams->sink;
    const bool wrapped =
        rule_wrap_peer(session->rule, &streams->client, log_of(session), &session->peer) &&
        (streams->source == NULL || rule_wrap_source(session->rule, &streams->source));

    if (is_duplex)
        streams->sink = streams->source != NULL ? streams->source : streams->client;
    return wrapped;
}

void session_bridge(struct session *session, struct session_streams streams)
{
    static const struct bridge_hooks hooks = {.on_end = on_end};
    struct bridge *bridge = &session->bridge;

    if (!add_layers(session, &streams)) {
        close_streams(streams, true);
        session_fail(session, "out of memory");
        return;
    }
    session->stage = SESSION_BRIDGED;
    bridge_init(bridge, &session->worker->loop, &hooks, counters_of(session));
    bridge_join(bridge, streams.client, streams.sink, streams.source);
    bridge->idle_timeout = rule_idle_timeout(session->rule, FOREVER);
    bridge_start(bridge);
}

long session_cost(const struct rule *rule)
{
    return rule->mode == MODE_EXEC ? 3 : rule->mode == MODE_RELAY ? 2 : 1;
}

void session_admit(struct worker *worker, struct rule *rule, struct service_stats *stats,
                   const struct newcomer *newcomer)
{
    struct session *session = malloc(sizeof *session);

    if (session == NULL) {
        fd_reset(&(int){newcomer->fd});
        return;
    }
    *session = (struct session){.worker = worker,
                                .rule = rule_retain(rule),
                                .stats = stats,
                                .started = clock_now(),
                                .peer = newcomer->peer};
    list_init(&session->node);
    worker->load++;
    service_stats_admit(stats, session_cost(rule));
    if (greeting_post(session, newcomer))
        return;
    counters_add(&stats->counters[0], COUNTER_FAILED, 1);
    counters_add(&stats->counters[0], COUNTER_ENDED, 1);
    session_free(session);
}

/* Even a pause may be the middle of a stream, which must not look whole to its receiver. */
static void cut_short(struct session *session)
{
    if (session->stage == SESSION_BRIDGED) {
        bridge_stop(&session->bridge, BRIDGE_STOPPED, true);
    } else if (session->stage == SESSION_GREETING) {
        greeting_cancel(session->greeting);
        record_end(session, "shutdown", false);
        session_free(session);
    } else {
        command_abandon(session);
    }
}

void session_end_all(struct worker *worker)
{
    /* One whose command still runs stays on the list, and is cut short a second time. */
    while (!list_is_empty(&worker->sessions))
        cut_short(CONTAINER_OF(worker->sessions.next, struct session,
                               node)); // NOLINT(*Malloc): it unlinks
}
