#include "io/stream.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "io/pipe_budget.h"
#include "util/fd.h"

/* Steps `stream` to the outermost layer that has the operation, or else to the innermost. */
#define DESCEND(stream, operation)                                      \
    while ((stream)->ops->operation == NULL && (stream)->inner != NULL) \
    (stream) = (stream)->inner

struct pushed_back {
    struct bytes rest;
    char data[];
};

void *stream_new(size_t size, const struct stream_ops *ops, int fd, unsigned abilities)
{
    struct stream *stream = calloc(1, size);

    if (stream != NULL)
        *stream = (struct stream){.ops = ops, .fd = fd, .abilities = abilities};
    return stream;
}

void *stream_wrap(struct stream **stream, size_t size, const struct stream_ops *ops)
{
    struct stream *outer = stream_new(size, ops, (*stream)->fd, (*stream)->abilities);

    if (outer != NULL) {
        outer->inner = *stream;
        *stream = outer;
    }
    return outer;
}

void stream_close(struct stream **stream, bool abort)
{
    while (*stream != NULL && !(*stream)->is_borrowed) {
        struct stream *layer = *stream;

        if (layer->ops->close != NULL)
            layer->ops->close(layer, abort);
        if (layer->is_large_pipe)
            pipe_budget_return();
        *stream = layer->inner;
        free(layer->pushed_back);
        free(layer);
    }
    *stream = NULL;
}

bool stream_push_back(struct stream *stream, struct bytes bytes)
{
    struct pushed_back *earlier = stream->pushed_back;
    const struct bytes rest = earlier != NULL ? earlier->rest : (struct bytes){"", 0};

    if (bytes.size == 0)
        return true;
    struct pushed_back *pushed = malloc(sizeof *pushed + bytes.size + rest.size);
    if (pushed == NULL)
        return false;
    memcpy(pushed->data, bytes.data, bytes.size);
    memcpy(pushed->data + bytes.size, rest.data, rest.size);
    pushed->rest = (struct bytes){pushed->data, bytes.size + rest.size};
    stream->pushed_back = pushed;
    free(earlier);
    return true;
}

static struct io_result read_pushed_back(struct stream *stream, char *data, size_t size)
{
    struct bytes *rest = &stream->pushed_back->rest;

    size = size_min(size, rest->size);
    memcpy(data, rest->data, size);
    *rest = (struct bytes){rest->data + size, rest->size - size};
    if (rest->size == 0) {
        free(stream->pushed_back);
        stream->pushed_back = NULL;
    }
    return (struct io_result){.state = IO_DONE, .more = true, .bytes = size};
}

struct io_result stream_read(struct stream *stream, char *data, size_t size)
{
    while (stream->pushed_back == NULL && stream->ops->read == NULL && stream->inner != NULL)
        stream = stream->inner;
    if (stream->pushed_back != NULL)
        return read_pushed_back(stream, data, size);
    return stream->ops->read != NULL ? stream->ops->read(stream, data, size) : io_error(EBADF);
}

struct io_result stream_write(struct stream *stream, const char *data, size_t size)
{
    DESCEND(stream, write);
    return stream->ops->write != NULL ? stream->ops->write(stream, data, size) : io_error(EBADF);
}

struct io_result stream_receive(struct stream *stream, struct datagram_taker *taker)
{
    DESCEND(stream, receive);
    return stream->ops->receive != NULL ? stream->ops->receive(stream, taker) : io_error(EBADF);
}

struct io_result stream_send(struct stream *stream, struct datagram **list)
{
    DESCEND(stream, send);
    return stream->ops->send != NULL ? stream->ops->send(stream, list) : io_error(EBADF);
}

struct io_result stream_flush(struct stream *stream)
{
    DESCEND(stream, flush);
    return stream->ops->flush != NULL ? stream->ops->flush(stream) : io_moved(0);
}

struct io_result stream_shutdown(struct stream *stream)
{
    DESCEND(stream, shutdown);
    return stream->ops->shutdown != NULL ? stream->ops->shutdown(stream) : io_moved(0);
}

void stream_set_complete(struct stream *stream)
{
    DESCEND(stream, set_complete);
    if (stream->ops->set_complete != NULL)
        stream->ops->set_complete(stream);
}

struct io_result stream_finish(struct stream *stream, enum stream_end end, usec waited)
{
    DESCEND(stream, finish);
    return stream->ops->finish != NULL ? stream->ops->finish(stream, end, waited) : io_moved(0);
}

bool stream_has_input(struct stream *stream)
{
    DESCEND(stream, has_input);
    return stream->ops->has_input != NULL && stream->ops->has_input(stream);
}

enum feeder stream_feeder(struct stream *stream)
{
    DESCEND(stream, feeder);
    return stream->ops->feeder != NULL ? stream->ops->feeder(stream) : FEEDER_PROGRAM;
}

struct stream *stream_find(struct stream *stream, const struct stream_ops *ops)
{
    while (stream != NULL && stream->ops != ops)
        stream = stream->inner;
    return stream;
}

struct stream *stream_base(struct stream *stream)
{
    while (stream->inner != NULL)
        stream = stream->inner;
    return stream;
}

size_t stream_unsent(struct stream *stream)
{
    DESCEND(stream, unsent);
    return stream->ops->unsent != NULL ? stream->ops->unsent(stream) : 0;
}

bool stream_can_move(struct stream *stream)
{
    while (stream != NULL && stream->ops->can_move != NULL && stream->ops->can_move(stream))
        stream = stream->inner;
    return stream == NULL;
}

void stream_move(struct stream *stream, struct loop *loop)
{
    for (; stream != NULL; stream = stream->inner) {
        if (stream->ops->move != NULL)
            stream->ops->move(stream, loop);
    }
}

bool stream_holds_input(const struct stream *stream)
{
    for (; stream != NULL; stream = stream->inner) {
        if (stream->pushed_back != NULL ||
            (stream->ops->holds_input != NULL && stream->ops->holds_input(stream)))
            return true;
    }
    return false;
}

int stream_failure(struct stream *stream)
{
    stream = stream_base(stream);
    if (stream->error != 0)
        return stream->error;
    const int pending = fd_option(stream->fd, SO_ERROR);
    if (pending > 0)
        return stream_fail(stream, pending).error;
    if (!stream_can(stream, STREAM_TCP_LINK) && (fd_poll(stream->fd, POLLOUT, 0) & POLLHUP))
        return EPIPE;
    return 0;
}

struct stream_ends stream_ends(const struct stream *stream)
{
    DESCEND(stream, ends);
    if (stream->ops->ends != NULL)
        return stream->ops->ends(stream);
    return (struct stream_ends){ip_of_socket(stream->fd), ip_of_peer(stream->fd)};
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
    if (result > 0) {
        stream->has_given = stream->had_traffic = true;
        return io_moved((size_t)result);
    }
    /* Once a write has consumed a socket's error, reads give what is left and then a clean EOF. */
    if (result == 0)
        return stream->error != 0 ? io_error(stream->error) : io_state(IO_EOF);
    return fd_would_block(errno) ? io_state(IO_WANT_READ) : stream_fail(stream, errno);
}

struct io_result stream_after_write(struct stream *stream, ssize_t result)
{
    stream->had_traffic |= result > 0;
    if (result >= 0)
        return io_moved((size_t)result);
    return fd_would_block(errno) ? io_state(IO_WANT_WRITE) : stream_fail(stream, errno);
}
