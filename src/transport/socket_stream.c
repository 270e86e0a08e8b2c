#include "transport/socket_stream.h"

#include "net/sockets.h"
#include "util/fd.h"

#ifndef MSG_MORE
#define MSG_MORE 0
#endif

/* What is written to a Unix socket is with the peer's kernel at once. Where a reset empties the
 * queue, an empty one proves delivery only while there is no error. */
static size_t socket_unsent(struct stream *stream)
{
    if (!stream_can(stream, STREAM_TCP_LINK))
        return 0;
    const size_t size = sockets_unacknowledged(stream->fd, stream->is_shut);
    return size == 0 && !SOCKETS_KEEP_QUEUE && stream_failure(stream) != 0 ? 1 : size;
}

static struct io_result socket_read(struct stream *stream, char *data, size_t size)
{
    return stream_after_read(stream, recv(stream->fd, data, size, 0));
}

static struct io_result socket_write(struct stream *stream, const char *data, size_t size)
{
    return stream_after_write(stream,
                              send(stream->fd, data, size, stream->is_ending ? MSG_MORE : 0));
}

static void socket_set_complete(struct stream *stream)
{
    if (stream_can(stream, STREAM_TCP_LINK) && !stream->is_shut)
        fd_set_resetting(stream->fd, false);
}

static struct io_result socket_shutdown(struct stream *stream)
{
    socket_set_complete(stream);
    stream->is_shut = shutdown(stream->fd, SHUT_WR) == 0;
    /* A peer that got every byte and then went away has missed nothing. */
    if (stream->is_shut || socket_unsent(stream) == 0)
        return io_moved(0);
    const int error = stream_failure(stream);
    return stream_fail(stream, error != 0 ? error : EPIPE);
}

static bool socket_is_at_end(struct stream *stream)
{
    return stream_after_read(stream, recv(stream->fd, &(char){0}, 1, MSG_PEEK)).state == IO_EOF;
}

static bool socket_can_move(struct stream *stream)
{
    return true;
}

static void socket_close(struct stream *stream, bool abort)
{
    if (abort)
        fd_set_resetting(stream->fd, true);
    else
        socket_set_complete(stream);
    fd_close(&stream->fd);
}

struct stream *socket_stream_new(int fd, bool is_tcp)
{
    static const struct stream_ops ops = {.read = socket_read,
                                          .write = socket_write,
                                          .shutdown = socket_shutdown,
                                          .set_complete = socket_set_complete,
                                          .unsent = socket_unsent,
                                          .is_at_end = socket_is_at_end,
                                          .can_move = socket_can_move,
                                          .close = socket_close};
    struct stream *stream = stream_new(
        sizeof *stream, &ops, fd, STREAM_DUPLEX | STREAM_DISCARDS | (is_tcp ? STREAM_TCP_LINK : 0));

    if (stream == NULL)
        fd_reset(&fd);
    else
        stream->splices = true;
    return stream;
}
