#include "io/stdio_stream.h"

#include <unistd.h>

#include "util/fd.h"

struct stdio_stream {
    struct stream stream;
    struct inherited *file;
    off_t copies_from; /* or UNSET */
};

static struct inherited *file_of(struct stream *stream)
{
    return OWNER(stream, struct stdio_stream, stream)->file;
}

static struct io_result stdio_read(struct stream *stream, char *data, size_t size)
{
    const struct inherited *file = file_of(stream);
    const ssize_t result = inherited_read(file, data, size);

    /* A terminal that was hung up has ended. */
    if (result < 0 && errno == EIO && file->is_terminal)
        return io_state(IO_EOF);
    return stream_after_read(stream, result);
}

static struct io_result stdio_write(struct stream *stream, const char *data, size_t size)
{
    return stream_after_write(stream, inherited_write(file_of(stream), data, size));
}

static struct io_result stdio_flush(struct stream *stream)
{
    const struct courier *courier = file_of(stream)->courier;

    if (courier != NULL && courier_error(courier) != 0)
        return stream_fail(stream, courier_error(courier));
    return io_moved(0);
}

static struct io_result stdio_shutdown(struct stream *stream, bool vouch)
{
    const bool ended = inherited_end_output(file_of(stream));

    stream->fd = file_of(stream)->fd;
    if (ended)
        return io_moved(0);
    return fd_would_block(errno) ? io_state(IO_WANT_READ) : stream_fail(stream, errno);
}

static bool stdio_must_copy(struct stream *stream)
{
    const off_t offset = OWNER(stream, struct stdio_stream, stream)->copies_from;

    return offset != UNSET && lseek(stream->fd, 0, SEEK_CUR) + PIPE_CAPACITY > offset;
}

void stdio_stream_copy_from(struct stream *stream, off_t offset)
{
    OWNER(stream, struct stdio_stream, stream)->copies_from = offset;
}

struct stream *stdio_stream_new(struct inherited *file)
{
    static const struct stream_ops ops = {.read = stdio_read,
                                          .write = stdio_write,
                                          .flush = stdio_flush,
                                          .shutdown = stdio_shutdown,
                                          .must_copy = stdio_must_copy};
    const bool is_pipe = file->way == INHERITED_REOPENED && !file->is_terminal;
    const bool sees_reader_leave =
        file->original == STDOUT_FILENO && (is_pipe || file->way == INHERITED_COURIER);
    struct stdio_stream *stdio = stream_new(sizeof *stdio, &ops, file->fd,
                                            sees_reader_leave ? STREAM_PIPE_OUT : STREAM_ONE_WAY);

    if (stdio == NULL)
        return NULL;
    stdio->file = file;
    stdio->copies_from = UNSET;
    stdio->stream.splices = is_pipe || file->way == INHERITED_FILE;
    stdio->stream.is_small_pipe = is_pipe;
    return &stdio->stream;
}
