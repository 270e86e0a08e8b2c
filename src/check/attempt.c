#include "check/attempt.h"

#include <errno.h>
#include <stdlib.h>

#include "connection/announce.h"

#define DEFAULT_HOLD (100 * MILLISECOND)

/* How long a datagram is given to be refused. */
#define REFUSAL_WAIT SECOND

static struct loop *loop_of(const struct attempt *attempt)
{
    return attempt->opener.handshake.loop;
}

static usec time_limit(const struct rule *rule)
{
    const bool is_retried = rule->options.wait != UNSET || rule->options.repeat != UNSET;

    return rule_connect_timeout(rule,
                                is_retried ? RETRIED_CONNECT_TIMEOUT : DEFAULT_CONNECT_TIMEOUT);
}

static bool is_datagram(const struct attempt *attempt)
{
    return address_is_datagram(&attempt->endpoint.address);
}

void attempt_cancel(struct attempt *attempt)
{
    opener_cancel(&attempt->opener);
    timer_stop(&attempt->timer);
    timer_stop(&attempt->pause);
    if (attempt->stream != NULL)
        stream_unwatch(attempt->stream, loop_of(attempt));
    stream_close(&attempt->stream, false);
    matcher_destroy(&attempt->matcher);
    free(attempt->exchange);
    attempt->exchange = NULL;
}

static void name_target(struct attempt *attempt)
{
    fault_add_context(&attempt->fault, "check of %s failed",
                      address_name(&attempt->endpoint.address).text);
}

static void conclude(struct attempt *attempt, bool is_open)
{
    if (attempt->distrust.status != STATUS_OK) {
        is_open = false;
        attempt->figures = figures_none();
        attempt->fault = attempt->distrust;
        name_target(attempt);
    }
    const int error = attempt->fault.error;

    attempt->passed = is_open;
    if (attempt->rule->options.closed) {
        attempt->passed = !is_open && (error == ECONNREFUSED || error == ENOENT);
        if (is_open || attempt->passed)
            fault_record(&attempt->fault, STATUS_REFUSED, 0, "%s is %s",
                         address_name(&attempt->endpoint.address).text,
                         is_open ? "still open" : "closed");
    }
    attempt_cancel(attempt);
    attempt->done(attempt);
}

static bool expects_text(const struct attempt *attempt)
{
    return attempt->matcher.fallback != NULL;
}

/* For what goes wrong after the connect. */
static void fail(struct attempt *attempt)
{
    name_target(attempt);
    conclude(attempt, false);
}

static void describe_success(struct attempt *attempt, const char *datagram_outcome)
{
    struct text line = fault_text(&attempt->fault);

    announce_add_success(&line, &attempt->opener);
    if (attempt->endpoint.tls != NULL) {
        text_add(&line, " (");
        tls_describe(attempt->stream, &line);
        text_add(&line, ")");
    }
    if (is_datagram(attempt))
        text_add(&line, " (%s)", datagram_outcome);
}

static void pass(struct attempt *attempt, const char *datagram_outcome)
{
    if (loop_of(attempt)->log->options.verbose)
        describe_success(attempt, datagram_outcome);
    conclude(attempt, true);
}

static void note_reply_time(struct attempt *attempt)
{
    attempt->figures.took[PHASE_REPLY] = clock_now() - attempt->opened;
}

/* The stream has ended or the time is up, and the fault says which. */
static void fail_unanswered(struct attempt *attempt)
{
    const struct exchange *exchange = attempt->exchange;
    struct text text = fault_text(&attempt->fault);

    if (exchange != NULL) {
        probe_add_progress(&exchange->probe, (struct bytes){exchange->input, exchange->held},
                           &text);
    } else if (expects_text(attempt)) {
        text_add(&text, ": ");
        matcher_add_mismatch(&text, &attempt->matcher);
    }
    note_reply_time(attempt);
    fail(attempt);
}

static void fail_at_end(struct attempt *attempt, struct io_result result)
{
    if (result.state == IO_ERROR)
        stream_explain(attempt->stream, result.error, &attempt->fault);
    else
        fault_record(&attempt->fault, STATUS_REFUSED, 0, "accepted, then closed");
    fail_unanswered(attempt);
}

static void time_out(struct attempt *attempt)
{
    const usec took = usec_min(clock_now() - attempt->started, time_limit(attempt->rule));

    fault_record(&attempt->fault, STATUS_TIMEOUT, 0, "%stimed out after %s",
                 is_datagram(attempt) && attempt->matcher.fed == 0 ? "silent: " : "",
                 text_duration(took).text);
    fail_unanswered(attempt);
}

/* A datagram goes out even when it is empty, since only that can draw a refusal. */
static struct io_result send_text(struct attempt *attempt)
{
    struct bytes *unsent = &attempt->unsent;

    while (attempt->is_sending) {
        const struct io_result result = stream_write(attempt->stream, unsent->data, unsent->size);

        if (result.state != IO_DONE)
            return result;
        *unsent = (struct bytes){unsent->data + result.bytes, unsent->size - result.bytes};
        attempt->is_sending = unsent->size > 0;
    }
    return stream_flush(attempt->stream);
}

static struct io_result read_text(struct attempt *attempt)
{
    struct pool *pool = &loop_of(attempt)->pool;
    struct buffer *buffer = pool_take_buffer(pool);

    if (buffer == NULL)
        return io_error(ENOMEM);
    struct io_result result = stream_read(attempt->stream, buffer->data, BUFFER_CHUNK);
    if (result.state == IO_DONE && expects_text(attempt) &&
        !matcher_feed(&attempt->matcher, buffer->data, result.bytes))
        result.state = IO_WANT_READ;
    pool_return_buffer(pool, &buffer);
    return result;
}

static void queue(struct attempt *attempt, struct bytes text)
{
    attempt->unsent = text;
    attempt->is_sending = text.size > 0;
}

/* IO_DONE means that there is an answer to judge. */
static struct io_result read_answer(struct attempt *attempt)
{
    if (attempt->exchange == NULL)
        return read_text(attempt);
    struct io_result result = exchange_read(attempt->exchange, attempt->stream);
    queue(attempt, exchange_take_output(attempt->exchange));
    result.more |= attempt->is_sending;
    return result;
}

static bool is_valid_long_enough(struct attempt *attempt)
{
    const usec wanted = attempt->rule->options.min_validity;

    return wanted == UNSET || tls_is_valid_for(attempt->stream, wanted, &attempt->fault);
}

/* The parting words get one try, since the verdict doesn't depend on them. */
static bool judge_exchange(struct attempt *attempt)
{
    const struct exchange *exchange = attempt->exchange;

    send_text(attempt);
    if (exchange->verdict == PARSED_BAD) {
        attempt->fault = exchange->fault;
        return false;
    }
    memcpy(attempt->figures.reply, exchange->probe.dialogue.remark, DIALOGUE_REMARK_SIZE);
    return is_valid_long_enough(attempt);
}

static void judge_answer(struct attempt *attempt)
{
    note_reply_time(attempt);
    if (attempt->exchange == NULL || judge_exchange(attempt))
        pass(attempt, "replied");
    else
        fail(attempt);
}

/* A stream that holds more than its socket shows is read again in the next turn, by way of the
 * writable event. */
static bool await(struct attempt *attempt, struct io_result result, aeFileProc *handler)
{
    const int mask = io_mask(result.state) | (result.more ? AE_WRITABLE : AE_NONE);

    if (result.state == IO_WANT_TIME)
        timer_start(&attempt->pause, result.delay);
    return stream_watch(attempt->stream, loop_of(attempt), mask, handler, attempt);
}

static void talk(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct attempt *attempt = data;
    const struct io_result sent = send_text(attempt);

    if (sent.state == IO_DONE && attempt->hold == 0) {
        pass(attempt, "sent");
        return;
    }
    /* What a peer said before it closed still counts. */
    const struct io_result heard =
        sent.state == IO_DONE || (sent.state == IO_ERROR && attempt->hold != 0)
            ? read_answer(attempt)
            : sent;
    if (heard.state == IO_DONE)
        judge_answer(attempt);
    else if ((sent.state == IO_ERROR && !heard.more) || heard.state == IO_ERROR ||
             heard.state == IO_EOF)
        fail_at_end(attempt, heard.state == IO_WANT_READ ? sent : heard);
    else if (!await(attempt, heard, talk))
        fail_at_end(attempt, io_error(errno));
}

static void on_pause_over(struct timer *timer)
{
    talk(NULL, -1, CONTAINER_OF(timer, struct attempt, pause), AE_NONE);
}

static void on_time(struct timer *timer)
{
    struct attempt *attempt = CONTAINER_OF(timer, struct attempt, timer);

    if (attempt->hold != FOREVER && !attempt->is_sending && !timer_is_running(&attempt->pause))
        pass(attempt, "silent");
    else
        time_out(attempt);
}

static usec choose_hold(const struct attempt *attempt)
{
    const struct rule_options *options = &attempt->rule->options;
    /* A default must leave a try the time to pass. */
    const usec room = usec_min(time_limit(attempt->rule),
                               options->wait != UNSET ? (options->wait + 1) / 2 : FOREVER);

    if (attempt->exchange != NULL || options->expect.size > 0 ||
        (is_datagram(attempt) && options->send.data != NULL))
        return FOREVER;
    if (options->hold != UNSET)
        return options->hold;
    if (is_datagram(attempt))
        return attempt->endpoint.address.kind == ADDRESS_UNIX ? 0 : usec_min(REFUSAL_WAIT, room);
    if (options->closed)
        return 0;
    return options->wait != UNSET ||
                   (attempt->endpoint.tls != NULL && tls_was_asked_for_certificate(attempt->stream))
               ? usec_min(DEFAULT_HOLD, room)
               : 0;
}

/* With a protocol that must be seen to its end, the certificate is judged only then. */
static bool prepare_talk(struct attempt *attempt)
{
    const struct rule_options *options = &attempt->rule->options;
    const struct check_protocol *protocol = exchange_protocol(&attempt->endpoint.address, options);
    const usec left = attempt->started + time_limit(attempt->rule) - clock_now();

    if ((protocol == NULL || !protocol->must_finish) && !is_valid_long_enough(attempt))
        return false;
    if (options->expect.size > 0 && !matcher_init(&attempt->matcher, options->expect))
        return FAIL_MEMORY(&attempt->fault);
    if (protocol != NULL) {
        attempt->exchange = exchange_new(protocol, &attempt->endpoint,
                                         expects_text(attempt) ? &attempt->matcher : NULL);
        if (attempt->exchange == NULL)
            return FAIL_MEMORY(&attempt->fault);
        queue(attempt, exchange_take_output(attempt->exchange));
    } else {
        queue(attempt, options->send.data != NULL ? options->send : bytes_of(""));
        attempt->is_sending |=
            is_datagram(attempt) && attempt->endpoint.address.kind != ADDRESS_UNIX;
    }
    attempt->hold = choose_hold(attempt);
    timer_start_deadline(&attempt->timer,
                         attempt->hold == 0 || attempt->hold == FOREVER ? left : attempt->hold);
    return true;
}

static void on_opened(struct opener *opener)
{
    struct attempt *attempt = CONTAINER_OF(opener, struct attempt, opener);

    attempt->stream = opener->handshake.stream;
    attempt->opened = clock_now();
    attempt->figures = figures_of_opening(opener);
    if (!opener->is_open) {
        attempt->fault = opener->handshake.fault;
        conclude(attempt, false);
    } else if (prepare_talk(attempt)) {
        talk(NULL, -1, attempt, AE_NONE);
    } else {
        fail(attempt);
    }
}

/* A server that minds being left gets its last words even if it is not trusted, provided that they
 * say nothing about us. */
static bool may_defer_verdict(const struct attempt *attempt)
{
    const struct rule_options *options = &attempt->rule->options;
    const struct check_protocol *protocol = exchange_protocol(&attempt->endpoint.address, options);

    return protocol != NULL && protocol->must_finish && !protocol->sends_login &&
           options->tls.client_cert == NULL;
}

void attempt_start(struct attempt *attempt, struct worker *worker, const struct rule *rule,
                   const struct endpoint *target, uint16_t port,
                   void (*done)(struct attempt *attempt))
{
    *attempt =
        (struct attempt){.rule = rule, .endpoint = *target, .started = clock_now(), .done = done};
    attempt->endpoint.address.port = attempt->endpoint.address.last_port = port;
    attempt->endpoint.distrust = may_defer_verdict(attempt) ? &attempt->distrust : NULL;
    timer_init(&attempt->timer, &worker->loop.timers, on_time);
    timer_init(&attempt->pause, &worker->loop.timers, on_pause_over);
    opener_init(&attempt->opener, &worker->resolver, NULL);
    opener_start(&attempt->opener, &attempt->endpoint, NULL, time_limit(rule), on_opened);
}

void attempt_expire(struct attempt *attempt)
{
    if (attempt->opener.state != OPENER_IDLE)
        opener_expire(&attempt->opener);
    else
        time_out(attempt);
}
