#include "transport/stdio_stream.h"

#include <unistd.h>

#include "util/fd.h"

struct stdio_stream {
    struct stream stream;
    struct stdio_fd *file;
    off_t copies_from; /* or UNSET */
};

static struct stdio_fd *file_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct stdio_stream, stream)->file;
}

static struct io_result stdio_read(struct stream *stream, char *data, size_t size)
{
    const struct stdio_fd *file = file_of(stream);
    const ssize_t result = stdio_fd_read(file, data, size);

    /* A terminal that was hung up has ended. */
    if (result < 0 && errno == EIO && file->is_terminal)
        return io_state(IO_EOF);
    return stream_after_read(stream, result);
}

static struct io_result stdio_write(struct stream *stream, const char *data, size_t size)
{
    return stream_after_write(stream, stdio_fd_write(file_of(stream), data, size));
}

static struct io_result stdio_flush(struct stream *stream)
{
    const struct io_thread *io_thread = file_of(stream)->io_thread;

    if (io_thread != NULL && io_thread_error(io_thread) != 0)
        return stream_fail(stream, io_thread_error(io_thread));
    return io_moved(0);
}

static struct io_result stdio_shutdown(struct stream *stream, bool vouch)
{
    const bool ended = stdio_fd_end_output(file_of(stream));

    stream->fd = file_of(stream)->fd;
    if (ended)
        return io_moved(0);
    return fd_would_block(errno) ? io_state(IO_WANT_READ) : stream_fail(stream, errno);
}

static bool stdio_must_copy(struct stream *stream)
{
    const off_t offset = CONTAINER_OF(stream, struct stdio_stream, stream)->copies_from;

    return offset != UNSET && lseek(stream->fd, 0, SEEK_CUR) + PIPE_CAPACITY > offset;
}

void stdio_stream_copy_from(struct stream *stream, off_t offset)
{
    CONTAINER_OF(stream, struct stdio_stream, stream)->copies_from = offset;
}

struct stream *stdio_stream_new(struct stdio_fd *file)
{
    static const struct stream_ops ops = {.read = stdio_read,
                                          .write = stdio_write,
                                          .flush = stdio_flush,
                                          .shutdown = stdio_shutdown,
                                          .must_copy = stdio_must_copy};
    const bool is_pipe = file->way == STDIO_FD_REOPENED && !file->is_terminal;
    const bool sees_reader_leave =
        file->original == STDOUT_FILENO && (is_pipe || file->way == STDIO_FD_THREAD);
    struct stdio_stream *stdio = stream_new(sizeof *stdio, &ops, file->fd,
                                            sees_reader_leave ? STREAM_PIPE_OUT : STREAM_ONE_WAY);

    if (stdio == NULL)
        return NULL;
    stdio->file = file;
    stdio->copies_from = UNSET;
    stdio->stream.splices = is_pipe || file->way == STDIO_FD_FILE;
    stdio->stream.is_small_pipe = is_pipe;
    return &stdio->stream;
}
