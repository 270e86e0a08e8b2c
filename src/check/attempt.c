#include "check/attempt.h"

#include <errno.h>

#include "connection/announce.h"
#include "layer/tap.h"

#define DEFAULT_HOLD (100 * MILLISECOND)
#define WAIT_TRY_TIMEOUT (5 * SECOND)

/* How long a datagram is given to be refused. */
#define REFUSAL_WAIT SECOND

static struct loop *loop_of(const struct attempt *attempt)
{
    return attempt->opening.resolver->loop;
}

static usec time_limit(const struct rule *rule)
{
    return rule_connect_timeout(rule, rule->options.wait != UNSET ? WAIT_TRY_TIMEOUT
                                                                  : DEFAULT_CONNECT_TIMEOUT);
}

static bool is_datagram(const struct attempt *attempt)
{
    return address_is_datagram(&attempt->address);
}

void attempt_cancel(struct attempt *attempt)
{
    opening_cancel(&attempt->opening);
    timer_stop(&attempt->timer);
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
                         address_name(&attempt->address).text, is_open ? "still open" : "closed");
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
    fault_add_context(&attempt->fault, "check of %s failed", address_name(&attempt->address).text);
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
    else if (sent.state == IO_ERROR || io_mask(heard.state) == AE_NONE)
        fail_at_end(attempt, heard.state == IO_WANT_READ ? sent : heard);
    else if (!await(attempt, heard, talk))
        fail_at_end(attempt, io_error(errno));
}

static void on_time(struct timer *timer)
{
    struct attempt *attempt = CONTAINER_OF(timer, struct attempt, timer);

    if (attempt->hold != FOREVER && !attempt->is_sending)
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
        return attempt->address.kind == ADDRESS_UNIX ? 0 : usec_min(REFUSAL_WAIT, room);
    if (options->closed)
        return 0;
    return options->wait != UNSET || (attempt->opening.route.tls != NULL &&
                                      tls_was_asked_for_certificate(attempt->stream))
               ? usec_min(DEFAULT_HOLD, room)
               : 0;
}

static void describe_success(struct attempt *attempt)
{
    struct text line = fault_text(&attempt->fault);

    announce_add_success(&line, attempt->rule, &attempt->opening);
    if (attempt->opening.route.tls != NULL) {
        text_add(&line, " (");
        tls_describe(attempt->stream, &line);
        text_add(&line, ")");
    }
}

static bool prepare_talk(struct attempt *attempt)
{
    const struct rule_options *options = &attempt->rule->options;
    const bool must_provoke = is_datagram(attempt) && attempt->address.kind != ADDRESS_UNIX;

    if (attempt->opening.route.tls != NULL && options->min_validity != UNSET &&
        !tls_is_valid_for(attempt->stream, options->min_validity, &attempt->fault))
        return false;
    if (loop_of(attempt)->log->options.verbose)
        describe_success(attempt);
    attempt->hold = choose_hold(attempt);
    attempt->unsent = options->send.data != NULL ? options->send : (struct bytes){"", 0};
    attempt->is_sending = attempt->unsent.size > 0 || must_provoke;
    const usec left = attempt->started + time_limit(attempt->rule) - clock_now();
    return ((options->expect.size == 0 || matcher_init(&attempt->matcher, options->expect)) &&
            (!options->hexdump ||
             tap_wrap_hexdump(&attempt->stream, loop_of(attempt)->log, NULL)) &&
            timer_start(&attempt->timer,
                        attempt->hold == 0 || attempt->hold == FOREVER ? left : attempt->hold)) ||
           FAIL_MEMORY(&attempt->fault);
}

static void on_opened(struct opening *opening)
{
    struct attempt *attempt = CONTAINER_OF(opening, struct attempt, opening);

    attempt->stream = opening->stream;
    if (attempt->stream == NULL) {
        attempt->fault = opening->fault;
        conclude(attempt, false);
    } else if (prepare_talk(attempt)) {
        talk(NULL, -1, attempt, AE_NONE);
    } else {
        fail(attempt);
    }
}

void attempt_start(struct attempt *attempt, struct worker *worker, const struct rule *rule,
                   const struct target *target, uint16_t port,
                   void (*done)(struct attempt *attempt))
{
    struct route route = rule_route(rule, target);

    *attempt = (struct attempt){
        .rule = rule, .address = target->address, .started = clock_now(), .done = done};
    attempt->address.port = attempt->address.last_port = port;
    route.dial.address = &attempt->address;
    route.datagrams.one_per_read = true;
    timer_init(&attempt->timer, worker->loop.ae, on_time);
    opening_init(&attempt->opening, &worker->resolver, on_opened);
    opening_connect(&attempt->opening, &route, time_limit(rule));
}

void attempt_expire(struct attempt *attempt)
{
    if (opening_is_running(&attempt->opening))
        opening_expire(&attempt->opening);
    else
        time_out(attempt);
}
