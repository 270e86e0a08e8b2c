#include "io/splice.h"

#include <fcntl.h>

#include "io/pipe_budget.h"
#include "util/fd.h"

#ifdef HAVE_SPLICE

bool splice_enlarge_pipe(int fd)
{
    return fcntl(fd, F_SETPIPE_SZ, PIPE_CAPACITY) >= 0;
}

/* A source that fills the pipe leaves nothing for SPLICE_F_MORE to join, and no wake-ups for
 * SO_RCVLOWAT to save. The latter would also hold back the end of each burst. */
static ssize_t move(int from, int to, size_t size)
{
    return splice(from, NULL, to, NULL, size, SPLICE_F_NONBLOCK);
}

#else

bool splice_enlarge_pipe(int fd)
{
    return false;
}

static ssize_t move(int from, int to, size_t size)
{
    errno = ENOSYS;
    return -1;
}

#endif

/* Only a pipe with bulk traffic gets to be large. */
static void prepare(struct stream *stream)
{
    if (!stream->is_small_pipe || !pipe_budget_take(true))
        return;
    splice_enlarge_pipe(stream->fd);
    stream->is_small_pipe = false;
    stream->is_large_pipe = true;
}

static void give_up(struct stream *stream)
{
    /* A socket reports its error once, and this was the once. */
    if (stream_can(stream, STREAM_DUPLEX) && errno != EINVAL && errno != ENOSYS)
        stream_fail(stream, errno);
    stream->splices = false;
}

bool splice_in(struct stream *source, struct kernel_pipe *pipe, size_t size)
{
    prepare(source);
    const ssize_t moved = move(source->fd, pipe->ends[1], size);

    if (moved < 0 && !fd_would_block(errno))
        give_up(source);
    source->had_traffic |= moved > 0;
    pipe->held = moved > 0 ? (size_t)moved : 0;
    return moved > 0;
}

struct io_result splice_out(struct kernel_pipe *pipe, struct stream *sink)
{
    prepare(sink);
    const ssize_t moved = move(pipe->ends[0], sink->fd, pipe->held);

    if (moved > 0) {
        pipe->held -= (size_t)moved;
        return io_moved((size_t)moved);
    }
    if (moved < 0 && fd_would_block(errno))
        return io_state(IO_WANT_WRITE);
    give_up(sink);
    return io_moved(0);
}
