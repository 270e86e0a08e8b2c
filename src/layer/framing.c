/* Makes a stream of bytes out of a stream of datagrams, so that it can be joined to any other:
 * reads give frames, and the frames that are written go out as datagrams. */
#include <errno.h>
#include <stdlib.h>

#include "io/datagram_queue.h"
#include "layer/handshake.h"

/* Batches that one read gathers, to spare the other side writes. */
enum { BATCHES_PER_READ = 4 };

struct framed {
    struct stream stream;
    struct frame_decoder decoder;
    struct datagram_queue unsent; /* what is left of one write */
    size_t unsent_bytes;
};

/* A read that is under way. */
struct reading {
    struct datagram_taker taker;
    struct framed *framed;
    char *next;
    size_t room;
};

static struct framed *framed_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct framed, stream);
}

/* What does not fit is left to the next read. */
static void copy_frame(struct reading *reading, struct frame *frame)
{
    struct stream *stream = &reading->framed->stream;

    for (struct bytes *part = frame->parts; part < frame->parts + FRAME_PARTS; part++) {
        const size_t size = size_min(part->size, reading->room);

        memcpy(reading->next, part->data, size);
        reading->next += size;
        reading->room -= size;
        *part = (struct bytes){part->data + size, part->size - size};
    }
    for (size_t i = FRAME_PARTS; reading->room == 0 && stream->error == 0 && i > 0; i--) {
        if (!stream_push_back(stream, frame->parts[i - 1]))
            stream_fail(stream, ENOMEM);
    }
}

static struct datagram *take(struct datagram_taker *taker, struct datagram *list)
{
    struct reading *reading = CONTAINER_OF(taker, struct reading, taker);
    struct framed *framed = reading->framed;
    struct frame frame;

    for (; list != NULL && reading->room > 0 && framed->stream.error == 0; list = list->next) {
        if (frame_encode(framed->decoder.framing, list, &frame))
            copy_frame(reading, &frame);
        else
            stream_fail(&framed->stream, EOVERFLOW);
    }
    return list;
}

static struct io_result framed_read(struct stream *stream, char *data, size_t size)
{
    struct reading reading = {{take}, framed_of(stream), NULL, size};
    struct io_result result = {.state = IO_DONE, .more = true};

    reading.next = data;
    for (int i = 0; i < BATCHES_PER_READ && result.state == IO_DONE && result.more &&
                    reading.room > 0 && stream->error == 0;
         i++)
        result = stream_receive(stream->inner, &reading.taker);
    if (reading.room == size)
        return stream->error != 0 ? io_error(stream->error) : result;
    return (struct io_result){.state = IO_DONE,
                              .bytes = size - reading.room,
                              .more = stream_holds_input(stream) || stream->error != 0 ||
                                      result.state == IO_ERROR};
}

static struct io_result framed_flush(struct stream *stream)
{
    struct framed *framed = framed_of(stream);
    struct datagram *rest = framed->unsent.first;
    const struct io_result result = rest != NULL ? stream_send(stream->inner, &rest) : io_moved(0);

    datagram_queue_trim(&framed->unsent, rest, &framed->unsent_bytes);
    return result.state == IO_DONE ? stream_flush(stream->inner) : result;
}

/* Sends what was decoded, or keeps it for a flush. `error` is the decoder's. */
static struct io_result send_batch(struct framed *framed, struct frame_batch *batch, int error)
{
    const struct io_result result =
        batch->first != NULL ? stream_send(framed->stream.inner, &batch->first) : io_moved(0);

    if (datagram_queue_add(&framed->unsent, batch->first, &framed->unsent_bytes) > 0)
        error = ENOMEM;
    free(batch->joined);
    if (result.state == IO_ERROR)
        return result;
    return error != 0 ? stream_fail(&framed->stream, error) : io_moved(0);
}

static struct io_result framed_write(struct stream *stream, const char *data, size_t size)
{
    struct framed *framed = framed_of(stream);
    struct bytes input = {data, size};
    struct frame_batch batch;
    struct io_result result = framed_flush(stream);

    if (result.state == IO_DONE)
        result = send_batch(framed, &batch, frame_decode(&framed->decoder, &input, &batch));
    return result.state == IO_DONE ? io_moved(size - input.size) : result;
}

static struct io_result framed_shutdown(struct stream *stream)
{
    struct framed *framed = framed_of(stream);
    struct frame_batch batch;
    struct io_result result =
        send_batch(framed, &batch, frame_decode_end(&framed->decoder, &batch));

    if (result.state == IO_DONE)
        result = framed_flush(stream);
    stream_base(stream)->is_shut = result.state == IO_DONE;
    return result;
}

static bool framed_explain(const struct stream *stream, int error, struct fault *fault)
{
    if (error != stream->error || error == ENOMEM)
        return false;
    fault_record(fault, STATUS_BROKEN, 0, "%s",
                 error == EBADMSG    ? "the stream ended in the middle of a datagram"
                 : error == EMSGSIZE ? "a line is too long for one datagram"
                                     : "a datagram is too long for a frame");
    return true;
}

static void framed_close(struct stream *stream, bool abort)
{
    struct framed *framed = framed_of(stream);

    datagram_queue_trim(&framed->unsent, NULL, &framed->unsent_bytes);
    frame_decoder_destroy(&framed->decoder);
}

static bool applies(const struct endpoint *endpoint)
{
    return endpoint->options->framing != FRAMING_NONE && address_is_datagram(&endpoint->address);
}

static bool begin(struct handshake *handshake)
{
    static const struct stream_ops ops = {.read = framed_read,
                                          .write = framed_write,
                                          .flush = framed_flush,
                                          .shutdown = framed_shutdown,
                                          .explain = framed_explain,
                                          .close = framed_close};
    struct framed *framed = stream_wrap(&handshake->stream, sizeof *framed, &ops);

    if (framed == NULL)
        return false;
    framed->stream.abilities = STREAM_DUPLEX | STREAM_ENDLESS;
    framed->decoder.framing = handshake->endpoint->options->framing;
    return true;
}

const struct layer framing_layer = {.applies = applies, .begin = begin};
