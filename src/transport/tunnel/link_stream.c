#include "transport/tunnel/link_stream.h"

#include <netinet/tcp.h>

#include "util/fd.h"

/* Up to this size, a copy that puts the data into its header's TLS record costs less than a record
 * for the header alone. */
enum { JOINED_MAX = 16 * 1024 - FRAME_HEADER_SIZE };

/* With TLS 1.3's header, content type and tag. */
enum { END_RECORD_SIZE = FRAME_HEADER_SIZE + 5 + 1 + 16 };

struct link_stream {
    struct stream stream;
    struct lender *lender;
    struct frame_reader reader;
    size_t unread;           /* of the DATA frame that is coming in */
    size_t unwritten;        /* of the one that is going out */
    struct io_result ending; /* of the input, once it is known; IO_DONE until then */
    bool has_lost_end;       /* the link had failed when it was to be sent */
    bool holds_data;         /* a flush was put off, for the END to join it */
    bool is_hub;
    bool owes_start;
    bool is_writing; /* a write has to be repeated */
};

static struct link_stream *link_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct link_stream, stream);
}

/* Writing. */

static struct io_result write_control(struct link_stream *link, enum frame_type type)
{
    return frame_write(link->stream.inner, &(struct link_frame){.type = type});
}

/* START waits for the first read or write, to share a packet with what the client has sent. */
static struct io_result write_start(struct link_stream *link)
{
    const struct io_result result =
        link->owes_start ? write_control(link, FRAME_START) : io_moved(0);

    link->owes_start = result.state != IO_DONE;
    return result;
}

static struct io_result write_joined(struct link_stream *link, const char *data, size_t size)
{
    char buffer[FRAME_HEADER_SIZE + JOINED_MAX + 1];
    struct text text = text_on(buffer, sizeof buffer);

    frame_add(&(struct link_frame){.type = FRAME_DATA, .size = size}, &text);
    text_add_bytes(&text, data, size);
    const struct io_result result = stream_write(link->stream.inner, text.data, text.length);
    return result.state == IO_DONE ? io_moved(size) : result;
}

static struct io_result write_data(struct link_stream *link, const char *data, size_t size)
{
    struct stream *inner = link->stream.inner;

    if (link->unwritten == 0) {
        const struct link_frame frame = {.type = FRAME_DATA,
                                         .size = size_min(size, FRAME_DATA_MAX)};

        if (size <= JOINED_MAX)
            return write_joined(link, data, size);
        const struct io_result result = frame_write(inner, &frame);
        if (result.state != IO_DONE)
            return result;
        link->unwritten = frame.size;
    }
    const struct io_result result = stream_write(inner, data, size_min(size, link->unwritten));
    link->unwritten -= result.state == IO_DONE ? result.bytes : 0;
    return result;
}

static struct io_result link_write(struct stream *stream, const char *data, size_t size)
{
    struct link_stream *link = link_of(stream);
    struct io_result result = write_start(link);

    if (result.state == IO_DONE && size > 0)
        result = write_data(link, data, size);
    link->is_writing = result.state != IO_DONE || link->unwritten > 0;
    return result;
}

static struct io_result link_flush(struct stream *stream)
{
    link_of(stream)->holds_data = stream->is_ending;
    return stream->is_ending ? io_moved(0) : stream_flush(stream->inner);
}

/* An END is no data: one that can't be delivered is no loss, as with a FIN. And it would be
 * acknowledged late, since nothing need answer it. */
static size_t link_unsent(struct stream *stream)
{
    const size_t unsent = stream_unsent(stream->inner);
    const bool holds_end = stream->is_shut && !link_of(stream)->has_lost_end;

    return holds_end ? unsent - size_min(unsent, END_RECORD_SIZE) : unsent;
}

static struct io_result link_shutdown(struct stream *stream)
{
    struct link_stream *link = link_of(stream);
    struct io_result result = write_start(link);

    if (result.state == IO_DONE && !stream->is_shut)
        result = write_control(link, FRAME_END);
    stream->is_shut = result.state == IO_DONE;
    if (stream->is_shut)
        result = stream_flush(stream->inner);
    link->has_lost_end |= result.state == IO_ERROR;
    return result.state == IO_ERROR && !link->holds_data && link_unsent(stream) == 0 ? io_moved(0)
                                                                                     : result;
}

/* Reading. */

/* Each end waits for its data to be acknowledged before it says DONE. If the two ENDs have crossed,
 * neither has anything left to send that would carry the acknowledgement. */
static void acknowledge_end(struct stream *stream)
{
#ifdef TCP_QUICKACK
    if (stream->is_shut && stream_unsent(stream->inner) > 0)
        fd_set_option(stream->fd, IPPROTO_TCP, TCP_QUICKACK, 1);
#endif
}

/* Goes one step: gives data, or no bytes for a header. */
static struct io_result read_some(struct link_stream *link, char *data, size_t size)
{
    struct stream *inner = link->stream.inner;
    struct link_frame frame;
    struct io_result result = link->unread > 0
                                  ? stream_read(inner, data, size_min(size, link->unread))
                                  : frame_read(&link->reader, inner, &frame);

    if (result.state != IO_DONE)
        return result.state == IO_EOF ? io_error(ECONNRESET) : result;
    if (link->unread > 0) {
        link->unread -= result.bytes;
        return result;
    }
    if (frame.type == FRAME_END) {
        acknowledge_end(&link->stream);
        return io_state(IO_EOF);
    }
    link->unread = frame.size;
    result.bytes = 0;
    return frame.type == FRAME_DATA ? result : io_error(FRAME_ERROR);
}

static struct io_result link_read(struct stream *stream, char *data, size_t size)
{
    struct link_stream *link = link_of(stream);
    struct io_result result = link->ending;
    size_t total = 0;

    if (link->owes_start) {
        result = write_start(link);
        if (result.state != IO_DONE)
            return result;
        stream_flush(stream->inner); /* a failure shows in the read */
    }
    for (bool goes_on = result.state == IO_DONE; goes_on && total < size;) {
        result = read_some(link, data + total, size - total);
        total += result.state == IO_DONE ? result.bytes : 0;
        goes_on = result.state == IO_DONE && (result.more || link->unread > 0);
    }
    if (result.state == IO_EOF || result.state == IO_ERROR)
        link->ending = result;
    if (total == 0)
        return result;
    const bool more = result.state == IO_DONE ? result.more : result.state != IO_WANT_READ;
    return (struct io_result){.state = IO_DONE, .more = more, .bytes = total};
}

static bool link_is_at_end(struct stream *stream)
{
    return link_of(stream)->ending.state == IO_EOF;
}

static struct stream_ends link_ends(const struct stream *stream)
{
    const struct link_stream *link = (const struct link_stream *)stream;
    const struct proxy_header *client = &link->lender->client;

    return link->is_hub ? stream_ends(stream->inner)
                        : (struct stream_ends){client->destination, client->source};
}

static bool link_explain(const struct stream *stream, int error, struct fault *fault)
{
    if (error == FRAME_ERROR)
        fault_record(fault, STATUS_BROKEN, 0, "the other end broke the rules of " TUNNEL_PROTOCOL);
    return error == FRAME_ERROR;
}

static void give_back(struct stream *stream, bool abort)
{
    struct link_stream *link = link_of(stream);
    const bool is_whole = !abort && !link->is_writing && link_shutdown(stream).state == IO_DONE;
    const bool is_between_frames =
        link->ending.state != IO_ERROR && link->unread == 0 && link->reader.length == 0;

    stream->inner = NULL;
    link->lender->awaits_end = !link_is_at_end(stream);
    link->lender->take_back(link->lender, is_whole && is_between_frames, !is_whole);
}

static const struct stream_ops ops = {.read = link_read,
                                      .write = link_write,
                                      .flush = link_flush,
                                      .shutdown = link_shutdown,
                                      .unsent = link_unsent,
                                      .is_at_end = link_is_at_end,
                                      .explain = link_explain,
                                      .ends = link_ends,
                                      .close = give_back};

struct stream *link_stream_new(struct stream *inner, struct lender *lender, bool is_hub)
{
    struct link_stream *link = stream_wrap(&inner, sizeof *link, &ops);

    if (link == NULL)
        return NULL;
    link->lender = lender;
    link->is_hub = link->owes_start = is_hub;
    return &link->stream;
}

struct lender *link_stream_lender(struct stream *stream)
{
    return link_of(stream_find(stream, &ops))->lender;
}
