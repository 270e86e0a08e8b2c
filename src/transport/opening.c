#include "transport/opening.h"

#include <errno.h>
#include <stdlib.h>

#include "net/nc_messages.h"
#include "transport/socket_stream.h"

static struct loop *loop_of(const struct opening *opening)
{
    return opening->resolver->loop;
}

static bool is_outgoing(const struct opening *opening)
{
    return opening->route.dial.address != NULL;
}

static bool has_proxy(const struct opening *opening)
{
    return is_outgoing(opening) && opening->route.proxy->kind != PROXY_NONE;
}

static void wind_up(struct opening *opening)
{
    timer_stop(&opening->deadline);
    if (opening->stream != NULL)
        stream_unwatch(opening->stream, loop_of(opening));
    free(opening->message.data);
    opening->message.data = NULL;
    opening->step = OPENING_OVER;
}

/* The stream is closed and not reset, so that a TLS alert reaches the peer. */
static void fail(struct opening *opening)
{
    const bool proxy_unreached = has_proxy(opening) && opening->step == OPENING_DIAL;

    if (proxy_unreached) {
        fault_add_context(&opening->fault, "proxy %s",
                          address_name(&opening->route.proxy->address).text);
        opening->fault.error = 0; /* it says nothing about the target */
    }
    if (is_outgoing(opening))
        nc_blame(&opening->fault, opening->route.dial.address,
                 has_proxy(opening) ? NULL : &opening->dial.peer);
    wind_up(opening);
    stream_close(&opening->stream, false);
    opening->done(opening);
}

/* Each step answers IO_DONE once the next is set, what it waits for, or IO_ERROR with the cause. */

static enum io_state out_of_memory(struct opening *opening)
{
    fault_record(&opening->fault, STATUS_REFUSED, ENOMEM, "%s", "");
    return IO_ERROR;
}

static enum io_state begin_message(struct opening *opening, enum opening_step step)
{
    char *buffer = opening->message.data;

    if (buffer == NULL)
        buffer = malloc(PROXY_MESSAGE_MAX + 1);
    if (buffer == NULL)
        return out_of_memory(opening);
    opening->step = step;
    opening->message = text_on(buffer, PROXY_MESSAGE_MAX + 1);
    opening->message_sent = 0;
    if (step == OPENING_PROXY_REQUEST)
        proxy_add_request(&opening->talk, &opening->message);
    else if (step == OPENING_SEND_HEADER)
        proxy_header_add(&opening->header, opening->route.header_version, &opening->message);
    return IO_DONE;
}

static enum io_state begin_tls(struct opening *opening)
{
    opening->step = opening->route.tls != NULL ? OPENING_TLS : OPENING_OVER;
    if (opening->route.tls != NULL &&
        !tls_wrap(&opening->stream, opening->route.tls, &loop_of(opening)->pool))
        return out_of_memory(opening);
    return IO_DONE;
}

static enum io_state begin_talking(struct opening *opening)
{
    if (opening->talk.stage != PROXY_DONE)
        return begin_message(opening, OPENING_PROXY_REQUEST);
    if (opening->route.header_version != PROXY_NO_HEADER)
        return begin_message(opening, OPENING_SEND_HEADER);
    return begin_tls(opening);
}

static const char *describe_step(const struct opening *opening)
{
    switch (opening->step) {
    case OPENING_DIAL:
        return lookup_is_pending(&opening->dial.lookup) ? " in the name lookup" : "";
    case OPENING_PROXY_REQUEST:
    case OPENING_PROXY_REPLY:
        return " before the proxy had answered";
    case OPENING_TLS:
        return " in the TLS handshake";
    default:
        return " before the end of the PROXY header";
    }
}

static enum io_state judge(struct opening *opening, struct io_result result)
{
    if (result.state != IO_EOF && result.state != IO_ERROR)
        return result.state;
    fault_record(&opening->fault, STATUS_REFUSED, result.state == IO_ERROR ? result.error : 0,
                 "the connection closed%s", describe_step(opening));
    return IO_ERROR;
}

static enum io_state send_message(struct opening *opening)
{
    while (opening->message_sent < opening->message.length) {
        const struct io_result result =
            stream_write(opening->stream, opening->message.data + opening->message_sent,
                         opening->message.length - opening->message_sent);

        if (result.state != IO_DONE)
            return judge(opening, result);
        opening->message_sent += result.bytes;
    }
    return opening->step == OPENING_SEND_HEADER ? begin_tls(opening)
                                                : begin_message(opening, OPENING_PROXY_REPLY);
}

/* Looks ahead, and then takes only what belongs to the message. */
static enum io_state receive_message(struct opening *opening)
{
    struct text *message = &opening->message;
    char *end = message->data + message->length;
    const struct io_result seen =
        socket_stream_peek(opening->stream, end, PROXY_MESSAGE_MAX - message->length);

    if (seen.state != IO_DONE)
        return judge(opening, seen);
    const struct bytes input = {message->data, message->length + seen.bytes};
    const struct parsed parsed = is_outgoing(opening)
                                     ? proxy_read_reply(&opening->talk, input, &opening->fault)
                                     : proxy_header_parse(&opening->header, input, &opening->fault);
    if (parsed.state == PARSED_BAD)
        return IO_ERROR;
    const size_t size = parsed.state == PARSED_WHOLE ? parsed.size : input.size;
    const struct io_result taken = stream_read(opening->stream, end, size - message->length);
    if (taken.state != IO_DONE)
        return judge(opening, taken);
    message->length = size;
    if (parsed.state == PARSED_PART)
        return IO_WANT_READ;
    return is_outgoing(opening) ? begin_talking(opening) : begin_tls(opening);
}

static enum io_state run_step(struct opening *opening)
{
    if (opening->step == OPENING_PROXY_REQUEST || opening->step == OPENING_SEND_HEADER)
        return send_message(opening);
    if (opening->step != OPENING_TLS)
        return receive_message(opening);
    const enum io_state state = tls_handshake(opening->stream, &opening->fault);
    if (state == IO_DONE)
        opening->step = OPENING_OVER;
    return state;
}

static void on_event(aeEventLoop *ae, int fd, void *data, int mask);

static enum io_state await(struct opening *opening, enum io_state state)
{
    return stream_watch(opening->stream, loop_of(opening), io_mask(state), on_event, opening)
               ? state
               : out_of_memory(opening);
}

static void advance(struct opening *opening, enum io_state state)
{
    while (state == IO_DONE && opening->step != OPENING_OVER)
        state = run_step(opening);
    if (state == IO_DONE) {
        wind_up(opening);
        opening->done(opening);
    } else if (state == IO_ERROR || await(opening, state) == IO_ERROR) {
        fail(opening);
    }
}

static void on_event(aeEventLoop *ae, int fd, void *data, int mask)
{
    advance(data, IO_DONE);
}

static void on_dialled(struct dial *dial)
{
    struct opening *opening = CONTAINER_OF(dial, struct opening, dial);
    const struct address *address = dial->request.address;

    if (dial->fd < 0) {
        opening->fault = dial->fault;
        fail(opening);
        return;
    }
    opening->stream =
        address_is_datagram(address)
            ? datagram_stream_connected(loop_of(opening), dial->fd, opening->route.datagrams)
            : socket_stream_new(dial->fd, address->kind == ADDRESS_UNIX ? STREAM_UNIX : STREAM_TCP);
    dial->fd = -1;
    if (opening->stream != NULL)
        opening->stream->error = dial->early_error;
    advance(opening, opening->stream != NULL ? begin_talking(opening) : out_of_memory(opening));
}

void opening_expire(struct opening *opening)
{
    const usec took = usec_min(clock_now() - opening->started, opening->timeout);

    fault_record(&opening->fault, STATUS_TIMEOUT, 0, "timed out after %s%s",
                 text_duration(took).text, describe_step(opening));
    if (opening->step == OPENING_DIAL)
        dial_cancel(&opening->dial);
    fail(opening);
}

static void on_deadline(struct timer *timer)
{
    struct opening *opening = CONTAINER_OF(timer, struct opening, deadline);

    if (opening->is_doomed)
        fail(opening);
    else if (opening->step != OPENING_DIAL || !opening->dial.is_decided)
        opening_expire(opening);
    else
        timer_start(timer, MILLISECOND); /* the dial has its result, and is about to tell */
}

void opening_init(struct opening *opening, struct resolver *resolver,
                  void (*done)(struct opening *opening))
{
    opening->resolver = resolver;
    opening->done = done;
    opening->step = OPENING_OVER;
    opening->message.data = NULL;
    opening->stream = NULL;
    memset(&opening->header, 0, sizeof opening->header);
    timer_init(&opening->deadline, resolver->loop->ae, on_deadline);
}

static void begin(struct opening *opening, const struct route *route, usec timeout)
{
    opening->route = *route;
    opening->stream = NULL;
    opening->is_doomed = false;
    opening->started = clock_now();
    opening->timeout = timeout;
    timer_start(&opening->deadline, timeout);
}

void opening_connect(struct opening *opening, const struct route *route, usec timeout)
{
    struct dial_request request = route->dial;

    begin(opening, route, timeout);
    opening->step = OPENING_DIAL;
    opening->talk = proxy_begin(route->proxy, route->dial.address);
    if (has_proxy(opening)) {
        request.address = &route->proxy->address;
        request.shuns_loopback = false;
    }
    dial_start(&opening->dial, opening->resolver, request, on_dialled);
}

void opening_accept(struct opening *opening, struct stream *client, bool expects_header,
                    struct tls_context *tls, usec timeout)
{
    begin(opening, &(struct route){.tls = tls}, timeout);
    opening->stream = client;
    opening->step = OPENING_RECEIVE_HEADER;
    const enum io_state state =
        expects_header ? begin_message(opening, OPENING_RECEIVE_HEADER) : begin_tls(opening);
    opening->is_doomed = state == IO_ERROR || await(opening, IO_WANT_READ) == IO_ERROR;
    if (opening->is_doomed)
        timer_start(&opening->deadline, 0);
}

void opening_cancel(struct opening *opening)
{
    if (opening->step == OPENING_OVER)
        return;
    if (opening->step == OPENING_DIAL)
        dial_cancel(&opening->dial);
    wind_up(opening);
    stream_close(&opening->stream, true);
}
