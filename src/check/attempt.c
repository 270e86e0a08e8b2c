#include "check/attempt.h"

#include <errno.h>

#include "connection/announce.h"

#define DEFAULT_HOLD (100 * MILLISECOND)
#define WAIT_TRY_TIMEOUT (5 * SECOND)

/* How long a datagram is given to be refused. */
#define REFUSAL_WAIT SECOND

static struct loop *loop_of(const struct attempt *attempt)
{
    return attempt->opener.handshake.loop;
}

static usec time_limit(const struct rule *rule)
{
    return rule_connect_timeout(rule, rule->options.wait != UNSET ? WAIT_TRY_TIMEOUT
                                                                  : DEFAULT_CONNECT_TIMEOUT);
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
}

static void conclude(struct attempt *attempt, bool is_open)
{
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

static void pass(struct attempt *attempt, const char *datagram_outcome)
{
    struct text line = fault_text(&attempt->fault);

    if (is_datagram(attempt))
        text_add(&line, " (%s)", datagram_outcome);
    conclude(attempt, true);
}

static bool expects_text(const struct attempt *attempt)
{
    return attempt->matcher.fallback != NULL;
}

/* For what goes wrong after the connect. */
static void fail(struct attempt *attempt)
{
    struct text text = fault_text(&attempt->fault);

    if (expects_text(attempt)) {
        text_add(&text, ": ");
        matcher_add_mismatch(&text, &attempt->matcher);
    }
    fault_add_context(&attempt->fault, "check of %s failed",
                      address_name(&attempt->endpoint.address).text);
    conclude(attempt, false);
}

static void fail_at_end(struct attempt *attempt, struct io_result result)
{
    if (result.state == IO_ERROR)
        stream_explain(attempt->stream, result.error, &attempt->fault);
    else
        fault_record(&attempt->fault, STATUS_REFUSED, 0, "accepted, then closed");
    fail(attempt);
}

static void time_out(struct attempt *attempt)
{
    const usec took = usec_min(clock_now() - attempt->started, time_limit(attempt->rule));

    fault_record(&attempt->fault, STATUS_TIMEOUT, 0, "%stimed out after %s",
                 is_datagram(attempt) && attempt->matcher.fed == 0 ? "silent: " : "",
                 text_duration(took).text);
    fail(attempt);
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

/* IO_DONE means that the answer is good enough. */
static struct io_result read_answer(struct attempt *attempt)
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
        pass(attempt, "replied");
    else if (sent.state == IO_ERROR || heard.state == IO_ERROR || heard.state == IO_EOF)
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

    if (options->expect.size > 0 || (is_datagram(attempt) && options->send.data != NULL))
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

static void describe_success(struct attempt *attempt)
{
    struct text line = fault_text(&attempt->fault);

    announce_add_success(&line, &attempt->opener);
    if (attempt->endpoint.tls != NULL) {
        text_add(&line, " (");
        tls_describe(attempt->stream, &line);
        text_add(&line, ")");
    }
}

static bool prepare_talk(struct attempt *attempt)
{
    const struct rule_options *options = &attempt->rule->options;
    const bool must_provoke =
        is_datagram(attempt) && attempt->endpoint.address.kind != ADDRESS_UNIX;

    if (attempt->endpoint.tls != NULL && options->min_validity != UNSET &&
        !tls_is_valid_for(attempt->stream, options->min_validity, &attempt->fault))
        return false;
    if (loop_of(attempt)->log->options.verbose)
        describe_success(attempt);
    attempt->hold = choose_hold(attempt);
    attempt->unsent = options->send.data != NULL ? options->send : (struct bytes){"", 0};
    attempt->is_sending = attempt->unsent.size > 0 || must_provoke;
    const usec left = attempt->started + time_limit(attempt->rule) - clock_now();
    timer_start_deadline(&attempt->timer,
                         attempt->hold == 0 || attempt->hold == FOREVER ? left : attempt->hold);
    return options->expect.size == 0 || matcher_init(&attempt->matcher, options->expect) ||
           FAIL_MEMORY(&attempt->fault);
}

static void on_opened(struct opener *opener)
{
    struct attempt *attempt = CONTAINER_OF(opener, struct attempt, opener);

    attempt->stream = opener->handshake.stream;
    if (!opener->is_open) {
        attempt->fault = opener->handshake.fault;
        conclude(attempt, false);
    } else if (prepare_talk(attempt)) {
        talk(NULL, -1, attempt, AE_NONE);
    } else {
        fail(attempt);
    }
}

void attempt_start(struct attempt *attempt, struct worker *worker, const struct rule *rule,
                   const struct endpoint *target, uint16_t port,
                   void (*done)(struct attempt *attempt))
{
    *attempt =
        (struct attempt){.rule = rule, .endpoint = *target, .started = clock_now(), .done = done};
    attempt->endpoint.address.port = attempt->endpoint.address.last_port = port;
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
