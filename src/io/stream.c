#include "io/stream.h"

#include <poll.h>
#include <stdlib.h>

#include "util/fd.h"

/* Steps `stream` to the outermost layer that has the operation, or else to the innermost. */
#define DESCEND(stream, operation)                                      \
    while ((stream)->ops->operation == NULL && (stream)->inner != NULL) \
    (stream) = (stream)->inner

void *stream_new(size_t size, const struct stream_ops *ops, int fd, enum stream_kind kind)
{
    struct stream *stream = calloc(1, size);

    if (stream != NULL)
        *stream = (struct stream){.ops = ops, .fd = fd, .kind = kind};
    return stream;
}

void *stream_wrap(struct stream **stream, size_t size, const struct stream_ops *ops)
{
    struct stream *outer = stream_new(size, ops, (*stream)->fd, (*stream)->kind);

    if (outer != NULL) {
        outer->inner = *stream;
        *stream = outer;
    }
    return outer;
}

void stream_close(struct stream **stream, bool abort)
{
    while (*stream != NULL) {
        struct stream *layer = *stream;

        if (layer->ops->close != NULL)
            layer->ops->close(layer, abort);
        *stream = layer->inner;
        free(layer);
    }
}

struct io_result stream_read(struct stream *stream, char *data, size_t size)
{
    DESCEND(stream, read);
    return stream->ops->read != NULL ? stream->ops->read(stream, data, size) : io_error(EBADF);
}

struct io_result stream_write(struct stream *stream, const char *data, size_t size)
{
    DESCEND(stream, write);
    return stream->ops->write != NULL ? stream->ops->write(stream, data, size) : io_error(EBADF);
}

struct io_result stream_flush(struct stream *stream)
{
    DESCEND(stream, flush);
    return stream->ops->flush != NULL ? stream->ops->flush(stream) : io_moved(0);
}

struct io_result stream_shutdown(struct stream *stream, bool vouch)
{
    DESCEND(stream, shutdown);
    return stream->ops->shutdown != NULL ? stream->ops->shutdown(stream, vouch) : io_moved(0);
}

size_t stream_unsent(struct stream *stream)
{
    DESCEND(stream, unsent);
    return stream->ops->unsent != NULL ? stream->ops->unsent(stream) : 0;
}

bool stream_holds_input(const struct stream *stream)
{
    for (; stream != NULL; stream = stream->inner) {
        if (stream->ops->holds_input != NULL && stream->ops->holds_input(stream))
            return true;
    }
    return false;
}

int stream_failure(struct stream *stream)
{
    while (stream->inner != NULL)
        stream = stream->inner;
    if (stream->error != 0)
        return stream->error;
    const int pending = fd_option(stream->fd, SO_ERROR);
    if (pending > 0)
        return stream_fail(stream, pending).error;
    if (stream->kind == STREAM_UNIX && (fd_poll(stream->fd, POLLOUT, 0) & POLLHUP))
        return EPIPE;
    return 0;
}

void stream_explain(const struct stream *stream, int error, struct fault *fault)
{
    for (; stream != NULL; stream = stream->inner) {
        if (stream->ops->explain != NULL && stream->ops->explain(stream, error, fault))
            return;
    }
    fault_record(fault, STATUS_BROKEN, error, "%s", "");
}

static struct descriptors descriptors_of(const struct stream *stream)
{
    DESCEND(stream, descriptors);
    if (stream->ops->descriptors != NULL)
        return stream->ops->descriptors(stream);
    return (struct descriptors){&stream->fd, 1};
}

bool stream_watch(const struct stream *stream, struct loop *loop, int mask, aeFileProc *handler,
                  void *data)
{
    return loop_watch_all(loop, descriptors_of(stream), mask, handler, data);
}

bool stream_has_descriptor(const struct stream *stream, int fd)
{
    const struct descriptors all = descriptors_of(stream);

    for (size_t i = 0; i < all.count; i++) {
        if (all.fds[i] == fd)
            return true;
    }
    return false;
}

struct io_result stream_fail(struct stream *stream, int error)
{
    if (stream->error == 0)
        stream->error = error;
    return io_error(stream->error);
}

struct io_result stream_after_read(struct stream *stream, ssize_t result)
{
    if (result > 0)
        return io_moved((size_t)result);
    /* Once a write has consumed a socket's error, reads give what is left and then a clean EOF. */
    if (result == 0)
        return stream->error != 0 ? io_error(stream->error) : io_state(IO_EOF);
    return fd_would_block(errno) ? io_state(IO_WANT_READ) : stream_fail(stream, errno);
}

struct io_result stream_after_write(struct stream *stream, ssize_t result)
{
    if (result >= 0)
        return io_moved((size_t)result);
    return fd_would_block(errno) ? io_state(IO_WANT_WRITE) : stream_fail(stream, errno);
}
