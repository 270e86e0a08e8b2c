/* --hexdump: shows both directions of a client or a peer. A direction waits while its output is
 * behind, so that nothing is lost and little is queued. */
#include <poll.h>

#include "layer/handshake.h"
#include "report/tap.h"
#include "util/fd.h"

struct dump {
    struct stream stream;
    struct tap tap;
    struct tap_gate gates[TAP_DIRECTIONS];
};

static struct dump *dump_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct dump, stream);
}

static usec time_to_wait(struct dump *dump, enum tap_direction direction)
{
    return tap_gate_delay(&dump->gates[direction], dump->tap.log, dump->tap.options);
}

static struct io_result show(struct dump *dump, enum tap_direction direction, const char *data,
                             struct io_result result)
{
    if (result.state == IO_DONE)
        tap_data(&dump->tap, &dump->gates[direction], direction,
                 (struct bytes){data, result.bytes});
    return result;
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
        return is_silent(stream->inner) ? io_state(IO_WANT_READ) : io_pause(delay);
    return show(dump, TAP_RECEIVED, data, stream_read(stream->inner, data, size));
}

static struct io_result dump_write(struct stream *stream, const char *data, size_t size)
{
    struct dump *dump = dump_of(stream);
    const usec delay = time_to_wait(dump, TAP_SENT);

    if (delay > 0)
        return io_pause(delay);
    return show(dump, TAP_SENT, data, stream_write(stream->inner, data, size));
}

static bool applies(const struct endpoint *endpoint)
{
    return tap_is_wanted(&endpoint->options->tap) && (endpoint->is_left || endpoint->is_checked);
}

static bool begin(struct handshake *handshake)
{
    static const struct stream_ops ops = {.read = dump_read, .write = dump_write};
    struct dump *dump = stream_wrap(&handshake->stream, sizeof *dump, &ops);

    if (dump == NULL)
        return false;
    dump->tap.log = handshake->loop->log;
    dump->tap.options = &handshake->endpoint->options->tap;
    if (handshake->endpoint->is_shared)
        dump->tap.label = ip_host_and_port(&handshake->client.source);
    return true;
}

const struct layer dump_layer = {.applies = applies, .begin = begin};
