/* --hexdump: shows both directions of a client or a peer. */
#include "layer/handshake.h"
#include "report/hexdump.h"

struct dump {
    struct stream stream;
    struct log *log;
    struct ip_name label;
    uint64_t offsets[2];
};

static struct io_result show(struct stream *stream, enum hexdump_direction direction,
                             const char *data, struct io_result result)
{
    struct dump *dump = CONTAINER_OF(stream, struct dump, stream);

    if (result.state == IO_DONE) {
        hexdump_write(dump->log, dump->label.text, direction, dump->offsets[direction],
                      (struct bytes){data, result.bytes});
        dump->offsets[direction] += result.bytes;
    }
    return result;
}

static struct io_result dump_read(struct stream *stream, char *data, size_t size)
{
    return show(stream, HEXDUMP_RECEIVED, data, stream_read(stream->inner, data, size));
}

static struct io_result dump_write(struct stream *stream, const char *data, size_t size)
{
    return show(stream, HEXDUMP_SENT, data, stream_write(stream->inner, data, size));
}

static bool applies(const struct endpoint *endpoint)
{
    return endpoint->options->hexdump && (endpoint->is_left || endpoint->is_checked);
}

static bool begin(struct handshake *handshake)
{
    static const struct stream_ops ops = {.read = dump_read, .write = dump_write};
    struct dump *dump = stream_wrap(&handshake->stream, sizeof *dump, &ops);

    if (dump == NULL)
        return false;
    dump->log = handshake->loop->log;
    if (handshake->endpoint->is_shared)
        dump->label = ip_host_and_port(&handshake->client.source);
    return true;
}

const struct layer dump_layer = {.applies = applies, .begin = begin};
