#include "mode/probe.h"

#include <errno.h>

#include "io/tap.h"
#include "mode/announce.h"

#define DEFAULT_HOLD (100 * MILLISECOND)
#define WAIT_TRY_TIMEOUT (5 * SECOND)

/* How long a datagram is given to be refused. */
#define REFUSAL_WAIT SECOND

static struct loop *loop_of(const struct probe *probe)
{
    return probe->opening.resolver->loop;
}

static usec time_limit(const struct rule *rule)
{
    return rule_connect_timeout(rule, rule->options.wait != UNSET ? WAIT_TRY_TIMEOUT
                                                                  : DEFAULT_CONNECT_TIMEOUT);
}

static bool is_datagram(const struct probe *probe)
{
    return address_is_datagram(&probe->address);
}

void probe_cancel(struct probe *probe)
{
    opening_cancel(&probe->opening);
    timer_stop(&probe->timer);
    if (probe->stream != NULL)
        stream_unwatch(probe->stream, loop_of(probe));
    stream_close(&probe->stream, false);
    matcher_destroy(&probe->matcher);
}

static void conclude(struct probe *probe, bool is_open)
{
    const int error = probe->fault.error;

    probe->passed = is_open;
    if (probe->rule->options.closed) {
        probe->passed = !is_open && (error == ECONNREFUSED || error == ENOENT);
        if (is_open || probe->passed)
            fault_record(&probe->fault, STATUS_REFUSED, 0, "%s is %s",
                         address_name(&probe->address).text, is_open ? "still open" : "closed");
    }
    probe_cancel(probe);
    probe->done(probe);
}

static void pass(struct probe *probe, const char *datagram_outcome)
{
    struct text line = fault_text(&probe->fault);

    if (is_datagram(probe))
        text_add(&line, " (%s)", datagram_outcome);
    conclude(probe, true);
}

static bool expects_text(const struct probe *probe)
{
    return probe->matcher.fallback != NULL;
}

/* For what goes wrong after the connect. */
static void fail(struct probe *probe)
{
    struct text text = fault_text(&probe->fault);

    if (expects_text(probe)) {
        text_add(&text, ": ");
        matcher_add_mismatch(&text, &probe->matcher);
    }
    fault_add_context(&probe->fault, "check of %s failed", address_name(&probe->address).text);
    conclude(probe, false);
}

static void fail_at_end(struct probe *probe, struct io_result result)
{
    if (result.state == IO_ERROR)
        stream_explain(probe->stream, result.error, &probe->fault);
    else
        fault_record(&probe->fault, STATUS_REFUSED, 0, "accepted, then closed");
    fail(probe);
}

static void time_out(struct probe *probe)
{
    const usec took = usec_min(clock_now() - probe->started, time_limit(probe->rule));

    fault_record(&probe->fault, STATUS_TIMEOUT, 0, "%stimed out after %s",
                 is_datagram(probe) && probe->matcher.fed == 0 ? "silent: " : "",
                 text_duration(took).text);
    fail(probe);
}

/* A datagram goes out even when it is empty, since only that can draw a refusal. */
static struct io_result send_text(struct probe *probe)
{
    struct bytes *unsent = &probe->unsent;

    while (probe->is_sending) {
        const struct io_result result = stream_write(probe->stream, unsent->data, unsent->size);

        if (result.state != IO_DONE)
            return result;
        *unsent = (struct bytes){unsent->data + result.bytes, unsent->size - result.bytes};
        probe->is_sending = unsent->size > 0;
    }
    return stream_flush(probe->stream);
}

/* IO_DONE means that the answer is good enough. */
static struct io_result read_answer(struct probe *probe)
{
    struct pool *pool = &loop_of(probe)->pool;
    struct buffer *buffer = pool_take_buffer(pool);

    if (buffer == NULL)
        return io_error(ENOMEM);
    struct io_result result = stream_read(probe->stream, buffer->data, BUFFER_CHUNK);
    if (result.state == IO_DONE && expects_text(probe) &&
        !matcher_feed(&probe->matcher, buffer->data, result.bytes))
        result.state = IO_WANT_READ;
    pool_return_buffer(pool, &buffer);
    return result;
}

/* A stream that holds more than its socket shows is read again in the next turn, by way of the
 * writable event. */
static bool await(struct probe *probe, struct io_result result, aeFileProc *handler)
{
    const int mask = io_mask(result.state) | (result.more ? AE_WRITABLE : AE_NONE);

    return stream_watch(probe->stream, loop_of(probe), mask, handler, probe);
}

static void talk(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct probe *probe = data;
    const struct io_result sent = send_text(probe);

    if (sent.state == IO_DONE && probe->hold == 0) {
        pass(probe, "sent");
        return;
    }
    /* What a peer said before it closed still counts. */
    const struct io_result heard =
        sent.state == IO_DONE || (sent.state == IO_ERROR && probe->hold != 0) ? read_answer(probe)
                                                                              : sent;
    if (heard.state == IO_DONE)
        pass(probe, "replied");
    else if (sent.state == IO_ERROR || io_mask(heard.state) == AE_NONE)
        fail_at_end(probe, heard.state == IO_WANT_READ ? sent : heard);
    else if (!await(probe, heard, talk))
        fail_at_end(probe, io_error(errno));
}

static void on_time(struct timer *timer)
{
    struct probe *probe = OWNER(timer, struct probe, timer);

    if (probe->hold != FOREVER && !probe->is_sending)
        pass(probe, "silent");
    else
        time_out(probe);
}

static usec choose_hold(const struct probe *probe)
{
    const struct rule_options *options = &probe->rule->options;
    /* A default must leave a try the time to pass. */
    const usec room = usec_min(time_limit(probe->rule),
                               options->wait != UNSET ? (options->wait + 1) / 2 : FOREVER);

    if (options->expect.size > 0 || (is_datagram(probe) && options->send.data != NULL))
        return FOREVER;
    if (options->hold != UNSET)
        return options->hold;
    if (is_datagram(probe))
        return probe->address.kind == ADDRESS_UNIX ? 0 : usec_min(REFUSAL_WAIT, room);
    if (options->closed)
        return 0;
    return options->wait != UNSET || (probe->opening.route.tls != NULL &&
                                      tls_was_asked_for_certificate(probe->stream))
               ? usec_min(DEFAULT_HOLD, room)
               : 0;
}

static void describe_success(struct probe *probe)
{
    struct text line = fault_text(&probe->fault);

    announce_add_success(&line, probe->rule, &probe->opening);
    if (probe->opening.route.tls != NULL) {
        text_add(&line, " (");
        tls_describe(probe->stream, &line);
        text_add(&line, ")");
    }
}

static bool prepare_talk(struct probe *probe)
{
    const struct rule_options *options = &probe->rule->options;
    const bool must_provoke = is_datagram(probe) && probe->address.kind != ADDRESS_UNIX;

    if (probe->opening.route.tls != NULL && options->min_validity != UNSET &&
        !tls_is_valid_for(probe->stream, options->min_validity, &probe->fault))
        return false;
    if (loop_of(probe)->log->options.verbose)
        describe_success(probe);
    probe->hold = choose_hold(probe);
    probe->unsent = options->send.data != NULL ? options->send : (struct bytes){"", 0};
    probe->is_sending = probe->unsent.size > 0 || must_provoke;
    const usec left = probe->started + time_limit(probe->rule) - clock_now();
    return ((options->expect.size == 0 || matcher_init(&probe->matcher, options->expect)) &&
            (!options->hexdump || tap_wrap_hexdump(&probe->stream, loop_of(probe)->log, NULL)) &&
            timer_start(&probe->timer,
                        probe->hold == 0 || probe->hold == FOREVER ? left : probe->hold)) ||
           FAIL_MEMORY(&probe->fault);
}

static void on_opened(struct opening *opening)
{
    struct probe *probe = OWNER(opening, struct probe, opening);

    probe->stream = opening->stream;
    if (probe->stream == NULL) {
        probe->fault = opening->fault;
        conclude(probe, false);
    } else if (prepare_talk(probe)) {
        talk(NULL, -1, probe, AE_NONE);
    } else {
        fail(probe);
    }
}

void probe_start(struct probe *probe, struct worker *worker, const struct rule *rule,
                 const struct target *target, uint16_t port, void (*done)(struct probe *probe))
{
    struct route route = rule_route(rule, target);

    *probe = (struct probe){
        .rule = rule, .address = target->address, .started = clock_now(), .done = done};
    probe->address.port = probe->address.last_port = port;
    route.dial.address = &probe->address;
    route.datagrams.one_per_read = true;
    timer_init(&probe->timer, worker->loop.ae, on_time);
    opening_init(&probe->opening, &worker->resolver, on_opened);
    opening_connect(&probe->opening, &route, time_limit(rule));
}

void probe_expire(struct probe *probe)
{
    if (opening_is_running(&probe->opening))
        opening_expire(&probe->opening);
    else
        time_out(probe);
}
