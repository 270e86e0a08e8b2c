/* --hexdump, --textdump and --pcap: show both directions of a client or a peer. A direction waits
 * while its output is behind, so that nothing is lost and little is queued. */
#include <poll.h>

#include "io/datagram.h"
#include "layer/handshake.h"
#include "report/tap.h"
#include "util/fd.h"

struct dump {
    struct stream stream;
    const struct endpoint *endpoint;
    struct address_name own_name; /* for a check, which belongs to no named rule */
    struct tap tap;
    struct tap_gate gates[TAP_DIRECTIONS];
    bool has_more; /* as the last read said: a layer below has news that no event will announce */
};

static struct dump *dump_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct dump, stream);
}

static usec time_to_wait(struct dump *dump, enum tap_direction direction)
{
    return tap_gate_delay(&dump->gates[direction], dump->tap.log, dump->tap.options);
}

/* Behind a proxy the socket leads elsewhere, but the port tells a reader which protocol it is. */
static union ip dialled_address(const struct address *address, union ip peer)
{
    if (address->kind == ADDRESS_HOST) {
        ip_parse(&peer, address->host);
        ip_set_port(&peer, address->port);
    }
    return peer;
}

static void identify(struct dump *dump, struct stream_ends ends)
{
    struct tap *tap = &dump->tap;

    tap->subject.peer = ip_unmapped(&ends.peer);
    tap->link = dump->endpoint->listens
                    ? packet_link(ends.peer, ends.local, tap->subject.id)
                    : packet_link(ends.local, dialled_address(&dump->endpoint->address, ends.peer),
                                  tap->subject.id);
}

static void show(struct dump *dump, enum tap_direction direction, struct bytes bytes)
{
    if (dump->tap.is_datagram && dump->endpoint->listens)
        identify(dump, stream_ends(dump->stream.inner));
    tap_data(&dump->tap, &dump->gates[direction], direction, bytes);
}

/* One write may have made several datagrams. */
static void show_sent(struct dump *dump, struct bytes rest)
{
    do {
        const size_t size =
            dump->tap.is_datagram ? datagram_cut(rest, dump->endpoint->options->lines) : rest.size;

        show(dump, TAP_SENT, (struct bytes){rest.data, size});
        rest = (struct bytes){rest.data + size, rest.size - size};
    } while (rest.size > 0);
}

/* A pause holds timeouts off, so a socket that has nothing to read must not get one. */
static bool is_silent(const struct stream *stream)
{
    return !stream_can(stream, STREAM_MESSAGES) && stream->fd >= 0 && !stream_holds_input(stream) &&
           fd_poll(stream->fd, POLLIN, 0) == 0;
}

static struct io_result dump_read(struct stream *stream, char *data, size_t size)
{
    struct dump *dump = dump_of(stream);
    const usec delay = time_to_wait(dump, TAP_RECEIVED);

    if (delay > 0)
        return !dump->has_more && is_silent(stream->inner) ? io_state(IO_WANT_READ)
                                                           : io_pause(delay);
    const struct io_result result = stream_read(stream->inner, data, size);
    dump->has_more = result.more;
    if (result.state == IO_DONE)
        show(dump, TAP_RECEIVED, (struct bytes){data, result.bytes});
    else if (result.state == IO_EOF)
        tap_half_close(&dump->tap, TAP_RECEIVED);
    return result;
}

static struct io_result dump_write(struct stream *stream, const char *data, size_t size)
{
    struct dump *dump = dump_of(stream);
    const usec delay = time_to_wait(dump, TAP_SENT);

    if (delay > 0)
        return io_pause(delay);
    const struct io_result result = stream_write(stream->inner, data, size);
    if (result.state == IO_DONE)
        show_sent(dump, (struct bytes){data, result.bytes});
    return result;
}

static struct io_result dump_shutdown(struct stream *stream)
{
    const struct io_result result = stream_shutdown(stream->inner);

    if (result.state == IO_DONE)
        tap_half_close(&dump_of(stream)->tap, TAP_SENT);
    return result;
}

/* The peer's reset is shown only here, since bytes that it sent earlier may be read after it. */
static void dump_close(struct stream *stream, bool abort)
{
    struct tap *tap = &dump_of(stream)->tap;
    const int error = stream_base(stream)->error;

    if (error == ECONNRESET || error == EPIPE)
        tap_reset(tap, TAP_RECEIVED);
    else if (abort)
        tap_reset(tap, TAP_SENT);
    else
        tap_half_close(tap, TAP_SENT);
}

/* A datagram server dumps its clients' datagrams itself. */
static bool applies(const struct endpoint *endpoint)
{
    if (endpoint->listens && endpoint->is_shared && address_is_datagram(&endpoint->address))
        return false;
    return tap_is_wanted(&endpoint->options->tap) && (endpoint->is_left || endpoint->is_checked);
}

/* A PROXY header has the last word. */
static struct stream_ends ends_of(const struct handshake *handshake)
{
    struct stream_ends ends = stream_ends(handshake->stream);

    if (ip_is_set(&handshake->client.source))
        ends.peer = handshake->client.source;
    if (ip_is_set(&handshake->client.destination))
        ends.local = handshake->client.destination;
    return ends;
}

static bool begin(struct handshake *handshake)
{
    static const struct stream_ops ops = {
        .read = dump_read, .write = dump_write, .shutdown = dump_shutdown, .close = dump_close};
    const struct endpoint *endpoint = handshake->endpoint;
    struct log *log = handshake->loop->log;
    struct dump *dump = stream_wrap(&handshake->stream, sizeof *dump, &ops);

    if (dump == NULL)
        return false;
    dump->endpoint = endpoint;
    dump->own_name = address_name(&endpoint->address);
    dump->tap = (struct tap){.log = log,
                             .options = &endpoint->options->tap,
                             .subject.id = handshake->id != 0 ? handshake->id : log_new_id(log),
                             .subject.rule = handshake->rule_name != NULL ? handshake->rule_name
                                                                          : dump->own_name.text,
                             .is_one_of_many = endpoint->is_shared,
                             .is_datagram = stream_can(handshake->stream, STREAM_MESSAGES),
                             .our_side = endpoint->listens ? PACKET_SERVER : PACKET_CLIENT};
    identify(dump, ends_of(handshake));
    tap_connect(&dump->tap);
    return true;
}

const struct layer dump_layer = {.applies = applies, .begin = begin};
