#include "transport/socket_stream.h"

#include <sys/ioctl.h>

#include "util/fd.h"

#ifndef MSG_MORE
#define MSG_MORE 0
#endif

#if defined(SO_NWRITE)

static int send_queue(const struct stream *stream)
{
    return fd_option(stream->fd, SO_NWRITE);
}

#elif defined(FIONWRITE)

static int send_queue(const struct stream *stream)
{
    int size = 0;

    ioctl(stream->fd, FIONWRITE, &size);
    return size;
}

#else

/* Linux counts a FIN as a byte, and the peer may delay its acknowledgement. */
static int send_queue(const struct stream *stream)
{
    int size = 0;

    ioctl(stream->fd, TIOCOUTQ, &size);
    return size - stream->is_shut;
}

#endif

/* What is written to a Unix socket is with the peer's kernel at once. */
static size_t socket_unsent(struct stream *stream)
{
    const int size = stream->kind == STREAM_TCP ? send_queue(stream) : 0;

    return size > 0 ? (size_t)size : 0;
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

static struct io_result socket_shutdown(struct stream *stream, bool vouch)
{
    stream->is_shut = shutdown(stream->fd, SHUT_WR) == 0;
    /* A peer that got every byte and then went away has missed nothing. */
    if (stream->is_shut || socket_unsent(stream) == 0)
        return io_moved(0);
    const int error = stream_failure(stream);
    return stream_fail(stream, error != 0 ? error : EPIPE);
}

static bool socket_is_at_end(struct stream *stream)
{
    return socket_stream_peek(stream, &(char){0}, 1).state == IO_EOF;
}

static void socket_close(struct stream *stream, bool abort)
{
    if (abort)
        fd_reset(&stream->fd);
    else
        fd_close(&stream->fd);
}

struct stream *socket_stream_new(int fd, enum stream_kind kind)
{
    static const struct stream_ops ops = {.read = socket_read,
                                          .write = socket_write,
                                          .shutdown = socket_shutdown,
                                          .unsent = socket_unsent,
                                          .is_at_end = socket_is_at_end,
                                          .close = socket_close};
    struct stream *stream = stream_new(sizeof *stream, &ops, fd, kind);

    if (stream == NULL)
        fd_reset(&fd);
    else
        stream->splices = true;
    return stream;
}

struct io_result socket_stream_peek(struct stream *stream, char *data, size_t size)
{
    return stream_after_read(stream, recv(stream->fd, data, size, MSG_PEEK));
}
