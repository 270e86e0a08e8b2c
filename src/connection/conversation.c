#include "connection/conversation.h"

#include <poll.h>
#include <unistd.h>

#include "util/fd.h"

#define HINT_AFTER (2 * SECOND)
#define DATAGRAM_WAIT SECOND
#define YIELD_AFTER SECOND

/* Once --expect or -W is met, for a peer that takes no more of what was sent. */
#define GOAL_PATIENCE (5 * SECOND)

/* A TLS server writes tickets and alerts unasked. Leaving at once would answer them with a reset,
 * which costs it what it has not read yet, and hide a refusal of our certificate. */
#define TLS_LINGER SECOND

static const struct rule_options *options_of(const struct conversation *conversation)
{
    return &conversation->rule->options;
}

static bool is_datagram(const struct conversation *conversation)
{
    return conversation->bridge.in.source->kind == STREAM_DATAGRAM;
}

/* When it ends. */

static bool stdin_is_idle(const struct conversation *conversation)
{
    const struct bridge *bridge = &conversation->bridge;

    return bridge->out.bytes == options_of(conversation)->send.size &&
           bridge->out.state == PUMP_READING && bridge->in.bytes > 0 &&
           !options_of(conversation)->await_input && !stream_holds_input(bridge->out.source) &&
           !stdio_fd_has_input(&conversation->desk->input);
}

/* A producer that is merely slow looks the same, so whoever is watching is told. */
static bool gives_up_on_stdin(const struct conversation *conversation)
{
    struct log *log = conversation->bridge.loop->log;

    if (!stdin_is_idle(conversation))
        return false;
    if (conversation->bridge.in.source_ended && !log->options.quiet &&
        ((log->options.verbose && options_of(conversation)->half_close) || log_is_terminal(log)))
        log_notice(log, "idle_stdin",
                   "%s has finished, and stdin has given nothing (--await-input waits for it)",
                   conversation->name.text);
    return true;
}

static bool is_finished(const struct conversation *conversation)
{
    const struct bridge *bridge = &conversation->bridge;
    const bool keeps_open = options_of(conversation)->keep_open;

    if (bridge->out.source_ended && conversation->quit_after == 0)
        return true;
    if (!bridge->in.source_ended && !bridge->in.sink->reader_left)
        return false;
    return conversation->goal.reached || bridge->in.source_cut ||
           conversation->desk->input.is_terminal || (bridge->in.sink->reader_left && keeps_open) ||
           (keeps_open ? stdin_is_idle(conversation) : gives_up_on_stdin(conversation));
}

static void on_change(struct bridge *bridge)
{
    struct conversation *conversation = CONTAINER_OF(bridge, struct conversation, bridge);

    if (is_finished(conversation))
        bridge_finish(bridge);
    else if (bridge->in.source_ended && pump_is_moving(&bridge->out) &&
             conversation->desk->shares_output && !options_of(conversation)->keep_open)
        stream_shutdown(conversation->desk->sink, true);
    timer_start(&conversation->watch, 0);
}

/* Limits on silence. Each is FOREVER while it does not apply. */

static usec timeout_limit(const struct conversation *conversation)
{
    const usec timeout = options_of(conversation)->timeout;

    return usec_min(timeout > 0 ? timeout : FOREVER,
                    conversation->goal.reached ? GOAL_PATIENCE : FOREVER);
}

static usec quit_limit(const struct conversation *conversation)
{
    return conversation->bridge.out.source_ended ? conversation->quit_after : FOREVER;
}

static usec hint_limit(const struct conversation *conversation)
{
    const struct bridge *bridge = &conversation->bridge;
    const bool waits_unasked = conversation->rule->mode == MODE_CONNECT &&
                               bridge->out.source_ended && bridge->out.eof == PUMP_EOF_KEEP &&
                               conversation->quit_after == FOREVER &&
                               timeout_limit(conversation) == FOREVER;

    return waits_unasked && !conversation->has_hinted && log_is_terminal(bridge->loop->log)
               ? HINT_AFTER
               : FOREVER;
}

/* A client that closed looks like one that waits for stdin; neither may hold up the next. */
static usec yield_limit(const struct conversation *conversation)
{
    return conversation->listener != NULL && conversation->bridge.in.source_ended &&
                   !options_of(conversation)->await_input
               ? YIELD_AFTER
               : FOREVER;
}

static bool has_waiting_client(const struct listener *listener)
{
    for (size_t i = 0; i < listener->count; i++) {
        if (fd_poll(listener->fds[i], POLLIN, 0) & POLLIN)
            return true;
    }
    return false;
}

static bool yields(const struct conversation *conversation, usec silence)
{
    if (silence < yield_limit(conversation) || !has_waiting_client(conversation->listener))
        return false;
    if (conversation->bridge.out.bytes > 0)
        log_notice(conversation->bridge.loop->log, "yielded",
                   "%s has closed its side; the rest of stdin goes to the next client "
                   "(--await-input keeps to one)",
                   conversation->name.text);
    return true;
}

static bool leaves_at_once(const struct rule_options *options)
{
    return options->timeout == 0 || options->quit_after == 0;
}

/* For when stdin is delivered. A run that is to leave at once doesn't stay for a talkative peer. */
static bool is_time_to_quit(struct conversation *conversation, usec silence)
{
    if (conversation->bridge.out.source_ended && conversation->delivered_at == 0)
        conversation->delivered_at = clock_now();
    return (leaves_at_once(options_of(conversation)) ? clock_now() - conversation->delivered_at
                                                     : silence) >= quit_limit(conversation);
}

static void hint(struct conversation *conversation)
{
    conversation->has_hinted = true;
    log_notice(conversation->bridge.loop->log, "waiting",
               "stdin has ended; waiting for %s to close (-N sends it EOF, -w limits the wait)",
               conversation->name.text);
}

/* Always false. */
static bool stop_for_memory(struct conversation *conversation)
{
    fault_record(&conversation->fault, STATUS_BROKEN, ENOMEM, "%s", conversation->name.text);
    bridge_stop(&conversation->bridge, BRIDGE_STOPPED, true);
    return false;
}

/* False if that was the end of the bridge. */
static bool heed_silence(struct conversation *conversation, usec silence)
{
    struct bridge *bridge = &conversation->bridge;
    const bool timed_out = silence >= timeout_limit(conversation);

    if (bridge_has_undelivered(&bridge->out)) {
        if (!timed_out)
            return true;
        fault_record(&conversation->fault, STATUS_TIMEOUT, 0,
                     "%s: timed out after %s of silence, with input left unsent",
                     conversation->name.text, text_duration(timeout_limit(conversation)).text);
        bridge_stop(bridge, bridge->failed_stream != NULL ? BRIDGE_BROKEN : BRIDGE_STOPPED, true);
        return false;
    }
    if (bridge->phase != BRIDGE_OPEN)
        return true;
    if (timed_out || is_time_to_quit(conversation, silence) || yields(conversation, silence) ||
        is_finished(conversation))
        return bridge_finish(bridge) || stop_for_memory(conversation);
    if (silence >= hint_limit(conversation))
        hint(conversation);
    return true;
}

static void on_watch(struct timer *timer)
{
    struct conversation *conversation = CONTAINER_OF(timer, struct conversation, watch);
    struct bridge *bridge = &conversation->bridge;
    /* While stdout is full, the peer is not heard, whatever it has to say. */
    const usec silence = pump_is_holding(&bridge->in) ? 0 : bridge_silence(bridge);

    if (!heed_silence(conversation, silence))
        return;
    const usec limit = usec_min(usec_min(timeout_limit(conversation), quit_limit(conversation)),
                                usec_min(hint_limit(conversation), yield_limit(conversation)));
    if (limit != FOREVER)
        timer_start(timer, silence < limit ? bridge_next_look(silence, limit) : 20 * MILLISECOND);
}

/* With what status. */

static void blame(struct conversation *conversation, const struct stream *failed_stream, int error)
{
    const struct desk *desk = conversation->desk;

    conversation->desk_failed = failed_stream == desk->source || failed_stream == desk->sink;
    stream_explain(failed_stream, error, &conversation->fault);
    fault_add_context(&conversation->fault, "%s",
                      failed_stream == desk->source ? "stdin"
                      : failed_stream == desk->sink ? "stdout"
                                                    : conversation->name.text);
}

static void blame_mismatch(struct conversation *conversation)
{
    fault_record(&conversation->fault, STATUS_REFUSED, 0, "%s: ", conversation->name.text);
    struct text text = fault_text(&conversation->fault);
    matcher_add_mismatch(&text, &conversation->matcher);
}

static void judge_clean_end(struct conversation *conversation)
{
    struct bridge *bridge = &conversation->bridge;
    const int refusal = is_datagram(conversation) ? stream_failure(bridge->in.source) : 0;

    if (refusal != 0)
        blame(conversation, bridge->in.source, refusal);
    else if (bridge->in.sink->reader_left && !bridge->in.source_ended &&
             (options_of(conversation)->keep_open || fd_unread(STDOUT_FILENO) > 0))
        blame(conversation, bridge->in.sink, EPIPE);
    else if (conversation->goal.matcher != NULL && !conversation->goal.matched)
        blame_mismatch(conversation);
    else if (bridge->in.source_cut)
        fault_record(&conversation->fault, STATUS_BROKEN, 0,
                     "%s: closed without TLS close_notify, so the data may be truncated "
                     "(--tls-bare-eof accepts that)",
                     conversation->name.text);
}

static void on_end(struct bridge *bridge, enum bridge_reason reason, bool abort)
{
    struct conversation *conversation = CONTAINER_OF(bridge, struct conversation, bridge);

    if (reason == BRIDGE_DONE)
        judge_clean_end(conversation);
    else if (reason == BRIDGE_BROKEN)
        blame(conversation, bridge->failed_stream, bridge->error);
    else if (reason == BRIDGE_IDLE)
        fault_record(&conversation->fault, STATUS_TIMEOUT, 0, "%s: idle timeout after %s",
                     conversation->name.text, text_duration(bridge->idle_timeout).text);
    conversation->desk->bytes_sent += bridge->out.bytes;
    conversation->is_running = false;
    timer_stop(&conversation->watch);
    stream_close(&bridge->in.source, abort);
    matcher_destroy(&conversation->matcher);
    if (conversation->done != NULL)
        conversation->done(conversation);
}

/* How it starts. */

static usec choose_quit_after(const struct conversation *conversation)
{
    const struct rule_options *options = options_of(conversation);

    if (leaves_at_once(options))
        return conversation->is_tls ? TLS_LINGER : 0;
    if (options->quit_after != UNSET)
        return options->quit_after;
    return is_datagram(conversation) && conversation->rule->mode == MODE_CONNECT &&
                   options->timeout == UNSET
               ? DATAGRAM_WAIT
               : FOREVER;
}

static enum pump_eof choose_stdin_eof(const struct conversation *conversation)
{
    const struct rule_options *options = options_of(conversation);

    if (options->half_close || conversation->quit_after != FOREVER)
        return PUMP_EOF_PASS;
    if (conversation->rule->mode == MODE_LISTEN)
        return conversation->desk->bytes_sent > 0 ? PUMP_EOF_PASS : PUMP_EOF_PASS_AFTER_DATA;
    return conversation->desk->input.is_terminal ? PUMP_EOF_PASS : PUMP_EOF_KEEP;
}

static bool may_stop_early(const struct conversation *conversation)
{
    return rule_idle_timeout(conversation->rule, FOREVER) != FOREVER ||
           conversation->goal.matcher != NULL || conversation->goal.reads_left > 0;
}

static bool add_layers(struct conversation *conversation, struct stream **peer, struct log *log)
{
    const struct rule_options *options = options_of(conversation);
    struct tap_goal *goal = &conversation->goal;

    *goal = (struct tap_goal){.reads_left = (uint64_t)usec_max(options->receive_limit, 0)};
    if (options->expect.size > 0) {
        goal->matcher = &conversation->matcher;
        if (!matcher_init(goal->matcher, options->expect))
            return false;
    }
    return rule_wrap_peer(conversation->rule, peer, log, NULL) &&
           ((goal->matcher == NULL && goal->reads_left == 0) || tap_wrap_goal(peer, goal));
}

void conversation_start(struct conversation *conversation, struct stream *peer, struct loop *loop,
                        struct counters *counters)
{
    static const struct bridge_hooks hooks = {on_change, on_end, .confirms_delivery = true};
    const struct rule_options *options = options_of(conversation);
    const bool has_layers = add_layers(conversation, &peer, loop->log);
    struct bridge *bridge = &conversation->bridge;
    struct desk *desk = conversation->desk;

    conversation->is_running = true;
    timer_init(&conversation->watch, loop->ae, on_watch);
    bridge_init(bridge, loop, &hooks, counters);
    bridge_join(bridge, peer, desk->sink, desk->source);
    conversation->quit_after = choose_quit_after(conversation);
    bridge->out.eof = choose_stdin_eof(conversation);
    if (options->keep_open || desk->shares_output)
        bridge->in.eof = PUMP_EOF_KEEP;
    if (options->idle_timeout != UNSET)
        bridge->idle_timeout = options->idle_timeout;
    if (conversation->is_local)
        desk_protect_file(desk, may_stop_early(conversation));
    if (has_layers && timer_start(&conversation->watch, 0))
        bridge_start(bridge);
    else
        stop_for_memory(conversation);
}

void conversation_cancel(struct conversation *conversation)
{
    struct pump *out = &conversation->bridge.out;

    if (!conversation->is_running)
        return;
    conversation->done = NULL;
    bridge_stop(&conversation->bridge, BRIDGE_STOPPED,
                bridge_has_undelivered(out) || (out->bytes > 0 && !out->source_ended &&
                                                !conversation->desk->input.is_terminal));
}
