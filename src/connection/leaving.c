#include "connection/leaving.h"

#include <unistd.h>

#include "connection/connection.h"
#include "layer/goal.h"
#include "util/fd.h"

#define HINT_AFTER (2 * SECOND)
#define YIELD_AFTER SECOND

/* Once --expect or -W is met, for stdin to end and be delivered. */
#define GOAL_PATIENCE (5 * SECOND)

/* The kernel sends a probe a second, and the first only after a second of silence. */
#define PROBE_PATIENCE (3 * SECOND)
#define KERNEL_TICK (10 * MILLISECOND)

/* For a limit that has passed, while something else is still awaited. */
#define LOOK_AGAIN (20 * MILLISECOND)

static const struct end_policy *policy_of(const struct connection *connection)
{
    return &connection->rule->end_policy;
}

/* What stdin is doing. */

struct input {
    enum feeder feeder;
    bool is_pending; /* bytes or an EOF are ready, or a program has yet to write them */
    bool is_ready;
    bool is_idle; /* it has ended or has no end to wait for, and so the peer misses nothing */
};

/* Each decision rests on one look. The feeder comes first: a producer that has left by the time of
 * the search has written all that it had. */
static struct input inspect_input(const struct connection *connection)
{
    const struct pump *out = &connection->bridge.out;

    if (out->source_ended)
        return (struct input){.is_idle = true};
    struct input input = {.feeder = stream_feeder(out->source)};
    input.is_ready =
        pump_is_holding(out) || stream_holds_input(out->source) || stream_has_input(out->source);
    input.is_pending = input.is_ready || input.feeder == FEEDER_PROGRAM;
    input.is_idle =
        input.feeder == FEEDER_PERSON || (input.feeder == FEEDER_NOBODY && !input.is_ready &&
                                          out->bytes <= connection->rule->options.send.size);
    return input;
}

static void leave(struct connection *connection, enum leaving_cause cause, struct input input)
{
    struct leaving *leaving = connection->leaving;

    leaving->cause = cause;
    leaving->is_clean = input.is_idle;
    leaving->drops_input = !input.is_idle && input.is_pending;
    bridge_finish(&connection->bridge);
}

static void give_up(struct connection *connection, enum leaving_cause cause)
{
    *connection->leaving = (struct leaving){.cause = cause, .drops_input = true};
    bridge_give_up(&connection->bridge);
}

/* Whether the peer is still there. */

static void stop_probing(struct connection *connection)
{
    if (connection->leaving->probed_at != 0)
        sockets_tune_tcp(connection->bridge.in.source->fd, &connection->rule->options.net);
    connection->leaving->probed_at = 0;
}

/* A dead link is as silent as a peer that has said all. A limit under a second is not stretched
 * to a probe's for a peer on loopback, which has no link to lose. Input that an I/O thread is about
 * to hand over counts as traffic. */
static void leave_if_peer_answers(struct connection *connection, enum leaving_cause cause,
                                  usec limit)
{
    const struct pump *in = &connection->bridge.in;
    struct leaving *leaving = connection->leaving;
    const struct input input = inspect_input(connection);

    if (input.is_ready && !input.is_idle)
        return;
    if (in->state == PUMP_DONE || !stream_can(in->source, STREAM_TCP_LINK) ||
        (limit < SECOND && ip_is_loopback(&connection->peer))) {
        leave(connection, cause, input);
        return;
    }
    if (leaving->probed_at == 0) {
        sockets_start_probing(in->source->fd);
        leaving->probed_at = clock_now();
    }
    const usec waited = clock_now() - leaving->probed_at;
    if (sockets_time_unheard(in->source->fd) <= waited + KERNEL_TICK)
        leave(connection, cause, input);
    else if (waited >= PROBE_PATIENCE)
        give_up(connection, LEAVING_DEAD_LINK);
}

/* Limits on silence. Each is FOREVER while it does not apply. */

static usec quit_limit(const struct connection *connection)
{
    return connection->bridge.out.source_ended ? policy_of(connection)->quit_after : FOREVER;
}

static usec hint_limit(const struct connection *connection)
{
    return policy_of(connection)->hints && connection->bridge.out.source_ended &&
                   !connection->leaving->has_hinted && log_is_terminal(connection_log(connection))
               ? HINT_AFTER
               : FOREVER;
}

/* A client that closed looks like one that waits for stdin; neither may hold up the next. */
static usec yield_limit(const struct connection *connection)
{
    return policy_of(connection)->serves_in_turn && !policy_of(connection)->awaits_input &&
                   connection->bridge.in.source_ended
               ? YIELD_AFTER
               : FOREVER;
}

static usec nearest_limit(const struct connection *connection)
{
    return usec_min(usec_min(policy_of(connection)->silence_limit, quit_limit(connection)),
                    usec_min(hint_limit(connection), yield_limit(connection)));
}

static void yield(struct connection *connection)
{
    if (connection->bridge.out.bytes > 0)
        connection_notice(connection, "yielded",
                          "%s has closed its side; the rest of stdin goes to the next client "
                          "(--await-input keeps to one)",
                          connection_peer_name(connection).text);
    leave(connection, LEAVING_YIELDED, inspect_input(connection));
}

static void hint(struct connection *connection)
{
    connection->leaving->has_hinted = true;
    connection_notice(
        connection, "waiting",
        "stdin has ended; waiting for %s to close (-N sends it EOF, -w limits the wait)",
        connection_peer_name(connection).text);
}

/* A run that is to quit at once doesn't stay for a talkative peer. */
static bool is_time_to_quit_at_once(struct connection *connection)
{
    struct leaving *leaving = connection->leaving;

    if (!policy_of(connection)->quits_at_once || !connection->bridge.out.source_ended)
        return false;
    if (leaving->delivered_at == 0)
        leaving->delivered_at = clock_now();
    return clock_now() - leaving->delivered_at >= policy_of(connection)->quit_after;
}

/* For when all that was read is delivered. */
static void heed_silence(struct connection *connection, usec silence)
{
    const struct end_policy *policy = policy_of(connection);

    if (is_time_to_quit_at_once(connection))
        leave(connection, LEAVING_FINISHED, inspect_input(connection));
    else if (!policy->quits_at_once && silence >= quit_limit(connection))
        leave_if_peer_answers(connection, LEAVING_FINISHED, policy->quit_after);
    else if (silence >= policy->silence_limit)
        leave_if_peer_answers(connection, LEAVING_SILENCE, policy->silence_limit);
    else if (silence >= yield_limit(connection) && connection->owner->has_waiting_client)
        yield(connection);
    else if (silence >= hint_limit(connection))
        hint(connection);
    else
        stop_probing(connection);
}

/* The peer's side is over. */

/* Returns when to look again. */
static usec heed_goal(struct connection *connection)
{
    struct bridge *bridge = &connection->bridge;
    struct leaving *leaving = connection->leaving;
    const struct goal *goal = goal_of(bridge->in.source);

    if (goal == NULL || !goal->is_reported || pump_is_holding(&bridge->in))
        return FOREVER;
    if (leaving->goal_reached_at == 0)
        leaving->goal_reached_at = clock_now();
    pump_discard(&bridge->in);
    const bool is_late = clock_now() - leaving->goal_reached_at >= GOAL_PATIENCE;
    const struct input input = inspect_input(connection);
    if (is_late && bridge_has_undelivered(&bridge->out))
        give_up(connection, LEAVING_GOAL);
    else if (bridge->phase == BRIDGE_OPEN && (is_late || !input.is_pending))
        leave(connection, LEAVING_GOAL, input);
    return LOOK_AGAIN;
}

/* A parent that feeds stdin slowly looks like one that left it open, so whoever watches is told. */
static void tell_of_idle_input(const struct connection *connection)
{
    struct log *log = connection_log(connection);

    if (connection->bridge.in.source_ended && !policy_of(connection)->serves_in_turn &&
        !log->options.quiet && log_is_terminal(log))
        connection_notice(
            connection, "idle_stdin",
            "%s has finished, and stdin has given nothing (--await-input waits for it)",
            connection_peer_name(connection).text);
}

/* A client that sent nothing is there to get something. */
static void leave_if_input_is_idle(struct connection *connection)
{
    const struct input input = inspect_input(connection);

    if (!input.is_idle || (connection->bridge.in.bytes == 0 && input.feeder != FEEDER_PERSON))
        return;
    if (input.feeder == FEEDER_NOBODY)
        tell_of_idle_input(connection);
    leave(connection, LEAVING_FINISHED, input);
}

static void heed_ends(struct connection *connection)
{
    struct bridge *bridge = &connection->bridge;
    const struct end_policy *policy = policy_of(connection);

    /* If the peer is gone, only the producer's next word tells whether anything is lost. */
    if (bridge->out.sink->reader_left)
        bridge->out.outlasts_reader = inspect_input(connection).is_pending;
    if ((bridge->out.source_ended && policy->quit_after == 0) ||
        (bridge->in.sink->reader_left && policy->serves_in_turn))
        leave(connection, LEAVING_FINISHED, inspect_input(connection));
    else if ((bridge->in.source_ended || bridge->in.sink->reader_left) && !policy->awaits_input &&
             bridge->out.state == PUMP_READING)
        leave_if_input_is_idle(connection);
}

usec leaving_review(struct bridge *bridge)
{
    struct connection *connection = CONTAINER_OF(bridge, struct connection, bridge);
    /* While stdout is full, the peer is not heard, whatever it has to say. */
    const usec silence =
        pump_is_holding(&bridge->in) ? 0 : bridge_silence(bridge, nearest_limit(connection));
    const usec goal_look = heed_goal(connection);

    if (bridge->phase == BRIDGE_OPEN && bridge->failed_stream == NULL && goal_look == FOREVER)
        heed_ends(connection);
    if (bridge_has_undelivered(&bridge->out)) {
        if (silence >= policy_of(connection)->silence_limit)
            give_up(connection, LEAVING_SILENCE);
    } else if (bridge->phase == BRIDGE_OPEN && bridge->failed_stream == NULL) {
        heed_silence(connection, silence);
    }
    const usec limit = nearest_limit(connection);
    if (connection->leaving->probed_at != 0)
        return io_backoff(clock_now() - connection->leaving->probed_at).delay;
    return usec_min(goal_look, limit == FOREVER  ? FOREVER
                               : silence < limit ? bridge_next_look(silence, limit)
                                                 : LOOK_AGAIN);
}

void leaving_interrupt(struct connection *connection)
{
    const struct bridge *bridge = &connection->bridge;

    *connection->leaving = (struct leaving){.is_clean = pump_is_complete(&bridge->out) &&
                                                        !pump_is_holding(&bridge->in)};
}

/* With what status. */

static void explain_cause(const struct connection *connection, struct fault *fault)
{
    const struct leaving *leaving = connection->leaving;
    const struct goal *goal = goal_of(connection->bridge.in.source);

    if (leaving->cause == LEAVING_DEAD_LINK) {
        fault_record(fault, STATUS_TIMEOUT, 0, "timed out: the peer no longer answers");
    } else if (leaving->cause == LEAVING_SILENCE && leaving->drops_input) {
        fault_record(fault, STATUS_TIMEOUT, 0,
                     "timed out after %s of silence, with input left unsent",
                     text_duration(policy_of(connection)->silence_limit).text);
    } else if (leaving->cause == LEAVING_GOAL && leaving->drops_input) {
        fault_record(fault, STATUS_TIMEOUT, 0,
                     "timed out %s after the answer, with input left unsent",
                     text_duration(GOAL_PATIENCE).text);
    } else if (goal != NULL && goal->matcher.pattern.size > 0 && !goal->is_matched) {
        fault_record(fault, STATUS_REFUSED, 0, "%s", "");
        struct text text = fault_text(fault);
        matcher_add_mismatch(&text, &goal->matcher);
    }
}

/* Nothing had to be read or written to find these. */
static void find_late_failure(struct connection *connection)
{
    struct bridge *bridge = &connection->bridge;
    struct pump *in = &bridge->in;
    const int refusal = stream_can(in->source, STREAM_MESSAGES) ? stream_failure(in->source) : 0;

    if (refusal != 0) {
        bridge->failed_stream = in->source;
        bridge->error = refusal;
    } else if (in->sink->reader_left && !in->source_ended &&
               (policy_of(connection)->serves_in_turn || fd_unread(STDOUT_FILENO) > 0)) {
        bridge->failed_stream = in->sink;
        bridge->error = EPIPE;
    }
}

void leaving_judge(struct connection *connection, enum bridge_reason reason, struct fault *fault)
{
    struct leaving *leaving = connection->leaving;

    if (reason == BRIDGE_STOPPED && leaving->cause == LEAVING_NOT)
        return;
    if (leaving->cause == LEAVING_NOT)
        leaving->is_clean = connection->bridge.out.source_ended;
    if (reason == BRIDGE_DONE)
        find_late_failure(connection);
    explain_cause(connection, fault);
    if (fault->status != STATUS_OK)
        fault_add_context(fault, "%s", connection_peer_name(connection).text);
}
