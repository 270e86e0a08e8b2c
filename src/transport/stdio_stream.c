#include "transport/stdio_stream.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/sockets.h"
#include "util/fd.h"

/* For what an I/O thread has yet to write when the process is told to exit. */
enum { LAST_FLUSH_MS = 100 };

struct stdio_stream {
    struct stream stream;
    struct stdio_fd file;
    off_t copies_from;
    enum feeder feeder;
    bool knows_feeder;
    bool stays_open;
    bool is_also_stdin; /* a socket, as under inetd, which is ours to shut down */
};

static struct stdio_stream *self_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct stdio_stream, stream);
}

static struct io_result stdio_read(struct stream *stream, char *data, size_t size)
{
    const struct stdio_fd *file = &self_of(stream)->file;
    const ssize_t result = stdio_fd_read(file, data, size);

    /* A terminal that was hung up has ended. */
    if (result < 0 && errno == EIO && file->is_terminal)
        return io_state(IO_EOF);
    return stream_after_read(stream, result);
}

static bool stdio_has_input(struct stream *stream)
{
    return stdio_fd_has_input(&self_of(stream)->file);
}

static enum feeder stdio_feeder(struct stream *stream)
{
    struct stdio_stream *self = self_of(stream);

    if (!self->knows_feeder)
        self->feeder = feeder_of_stdin();
    self->knows_feeder = true;
    return self->feeder;
}

static bool stdio_must_copy(struct stream *stream)
{
    const off_t offset = self_of(stream)->copies_from;

    return offset != UNSET && lseek(stream->fd, 0, SEEK_CUR) + PIPE_CAPACITY > offset;
}

static struct io_result stdio_write(struct stream *stream, const char *data, size_t size)
{
    return stream_after_write(stream, stdio_fd_write(&self_of(stream)->file, data, size));
}

static struct io_result stdio_flush(struct stream *stream)
{
    const struct io_thread *thread = self_of(stream)->file.io_thread;

    if (thread != NULL && io_thread_error(thread) != 0)
        return stream_fail(stream, io_thread_error(thread));
    return io_moved(0);
}

static size_t stdio_unsent(struct stream *stream)
{
    return stream_can(stream, STREAM_TCP_LINK) ? sockets_unacknowledged(stream->fd, stream->is_shut)
                                               : 0;
}

/* A shutdown would silence a socket for the calling script too, unless it is the connection that
 * we were started for. */
static struct io_result stdio_shutdown(struct stream *stream)
{
    struct stdio_stream *self = self_of(stream);

    if (self->is_also_stdin) {
        fd_set_resetting(stream->fd, false);
        stream->is_shut |= shutdown(stream->fd, SHUT_WR) == 0;
        return io_moved(0);
    }
    const bool ended = stdio_fd_end_output(&self->file);
    stream->fd = self->file.fd;
    if (ended)
        return io_moved(0);
    return fd_would_block(errno) ? io_state(IO_WANT_READ) : stream_fail(stream, errno);
}

/* The run is over only once stdout has all that it was given. A TCP socket that is left as it is
 * resets its peer at the exit. */
static struct io_result stdio_finish(struct stream *stream, enum stream_end end, usec waited)
{
    if (self_of(stream)->stays_open || end == STREAM_END_EXIT ||
        (end == STREAM_END_ABORT && stream_can(stream, STREAM_TCP_LINK)))
        return io_moved(0);
    const struct io_result result = stdio_shutdown(stream);
    return result.state == IO_WANT_READ ? io_backoff(waited) : result;
}

static void stdio_close(struct stream *stream, bool abort)
{
    struct stdio_fd *file = &self_of(stream)->file;

    if (file->original == STDOUT_FILENO && file->io_thread != NULL && !stdio_fd_end_output(file))
        fd_poll(file->fd, POLLIN, LAST_FLUSH_MS);
    stdio_fd_close(file);
}

static struct stdio_stream *open_stream(int fd, const struct stream_ops *ops)
{
    struct stdio_stream *self = stream_new(sizeof *self, ops, -1, 0);

    if (self == NULL)
        return NULL;
    if (!stdio_fd_open(&self->file, fd)) {
        stream_close(&(struct stream *){&self->stream}, true);
        return NULL;
    }
    self->stream.fd = self->file.fd;
    self->stream.is_small_pipe = self->file.way == STDIO_FD_REOPENED && !self->file.is_terminal;
    self->stream.splices = self->stream.is_small_pipe || self->file.way == STDIO_FD_FILE;
    return self;
}

struct stream *stdio_stream_input(off_t copies_from)
{
    static const struct stream_ops ops = {.read = stdio_read,
                                          .has_input = stdio_has_input,
                                          .feeder = stdio_feeder,
                                          .must_copy = stdio_must_copy,
                                          .close = stdio_close};
    struct stdio_stream *self = open_stream(STDIN_FILENO, &ops);

    if (self == NULL)
        return NULL;
    self->copies_from = copies_from;
    return &self->stream;
}

static bool is_stdin_the_same_socket(void)
{
    struct stat input;
    struct stat output;

    return fstat(STDIN_FILENO, &input) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
           S_ISSOCK(input.st_mode) && S_ISSOCK(output.st_mode) && input.st_ino == output.st_ino;
}

struct stream *stdio_stream_output(bool stays_open)
{
    static const struct stream_ops ops = {.write = stdio_write,
                                          .flush = stdio_flush,
                                          .shutdown = stdio_shutdown,
                                          .finish = stdio_finish,
                                          .unsent = stdio_unsent,
                                          .close = stdio_close};
    struct stdio_stream *self = open_stream(STDOUT_FILENO, &ops);

    if (self == NULL)
        return NULL;
    self->stays_open = stays_open;
    self->is_also_stdin = is_stdin_the_same_socket();
    if (self->stream.is_small_pipe || self->file.way == STDIO_FD_THREAD)
        self->stream.abilities = STREAM_SHOWS_READER_LEFT;
    const union ip own = ip_of_socket(STDOUT_FILENO);
    if (self->is_also_stdin && ip_is_set(&own) &&
        fd_option(STDOUT_FILENO, SO_TYPE) == SOCK_STREAM) {
        self->stream.abilities = STREAM_TCP_LINK;
        fd_set_resetting(STDOUT_FILENO, true);
    }
    return &self->stream;
}
