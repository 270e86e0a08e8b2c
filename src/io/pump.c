#include "io/pump.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "io/splice.h"
#include "util/fd.h"

/* Below this size a copy costs less than a second system call on the pipe. */
enum { BULK_SIZE = 16 * 1024 };

enum { SMALL_STEP = 128 * 1024 };

/* By a descriptor that polls writable. */
enum { SURELY_TAKEN = 2048 };

static const struct pump_failure no_failure = {0};

static struct pump_failure wait_for(struct pump *pump, enum pump_state state,
                                    struct io_result result)
{
    pump->state = state;
    pump->wait = result.state;
    if (result.state == IO_WANT_TIME)
        pump->resume_at = clock_now() + result.delay;
    return no_failure;
}

/* Even when the source has more, other connections get their turn first. */
static struct pump_failure await_source(struct pump *pump, enum pump_state state, bool more)
{
    return wait_for(pump, state, more ? io_pause(0) : io_state(IO_WANT_READ));
}

static struct pump_failure finish(struct pump *pump)
{
    return wait_for(pump, PUMP_DONE, io_moved(0));
}

static void release(struct pump *pump, struct pool *pool)
{
    pool_return_buffer(pool, &pump->buffer);
    pool_return_pipe(pool, &pump->pipe);
}

static struct pump_failure fail(struct pump *pump, struct loop *loop, bool in_read, int error)
{
    pump_drop(pump, loop);
    return (struct pump_failure){in_read ? pump->source : pump->sink, error, in_read};
}

static size_t step_size(const struct pump *pump, size_t capacity)
{
    return pump->takes_small_steps ? SMALL_STEP : capacity;
}

/* When memory is short, the pump moves what its sink is sure to take, or else waits. */
static struct io_result read_into_buffer(struct pump *pump, struct pool *pool)
{
    size_t size = step_size(pump, BUFFER_CHUNK);

    pump->buffer = pool_take_buffer(pool);
    if (pump->buffer == NULL &&
        (pump->state == PUMP_DISCARDING || fd_poll(pump->sink->fd, POLLOUT, 0) != 0)) {
        pump->buffer = pool_take_reserve(pool);
        size = stream_can(pump->source, STREAM_MESSAGES) ? size : SURELY_TAKEN;
    }
    if (pump->buffer == NULL)
        return io_await_memory();
    const struct io_result result = stream_read(pump->source, pump->buffer->data, size);
    if (result.state == IO_DONE)
        pump->buffer->end = result.bytes;
    return result;
}

static bool may_splice(const struct pump *pump)
{
    struct stream *source = pump->source;

    return pump->is_bulk && source->splices && pump->sink->splices && source->pushed_back == NULL &&
           (source->ops->must_copy == NULL || !source->ops->must_copy(source));
}

static struct io_result take(struct pump *pump, struct pool *pool)
{
    if (may_splice(pump))
        pump->pipe = pool_take_pipe(pool);
    const bool spliced =
        pump->pipe != NULL && splice_in(pump->source, pump->pipe, step_size(pump, PIPE_CAPACITY));
    if (!spliced)
        pool_return_pipe(pool, &pump->pipe);
    const struct io_result result =
        spliced ? io_moved(pump->pipe->held) : read_into_buffer(pump, pool);
    if (result.state == IO_DONE)
        pump->is_bulk = result.bytes >= BULK_SIZE;
    else
        release(pump, pool);
    return result;
}

/* For a sink that turned out not to take a splice, such as a file opened for appending. */
static struct io_result unload_pipe(struct pump *pump, struct pool *pool)
{
    pool_return_buffer(pool, &pump->buffer);
    pump->buffer = pool_take_buffer(pool);
    if (pump->buffer == NULL)
        return io_await_memory();
    const ssize_t size = read(pump->pipe->ends[0], pump->buffer->data, BUFFER_CHUNK);
    if (size < 0)
        return io_error(errno);
    pump->buffer->end = (size_t)size;
    pump->pipe->held -= (size_t)size;
    return io_moved(0);
}

static struct io_result write_some(struct pump *pump, struct pool *pool)
{
    struct buffer *buffer = pump->buffer;

    if (buffer_size(buffer) == 0)
        return pump->sink->splices ? splice_out(pump->pipe, pump->sink) : unload_pipe(pump, pool);
    const struct io_result result =
        stream_write(pump->sink, buffer->data + buffer->start, buffer_size(buffer));
    if (result.state == IO_DONE)
        buffer->start += result.bytes;
    return result;
}

static struct io_result deliver(struct pump *pump, struct pool *pool)
{
    while (buffer_size(pump->buffer) > 0 || (pump->pipe != NULL && pump->pipe->held > 0)) {
        const struct io_result result = write_some(pump, pool);

        if (result.state != IO_DONE)
            return result;
        pump->bytes += result.bytes;
    }
    release(pump, pool);
    return stream_flush(pump->sink);
}

static struct pump_failure await_sink(struct pump *pump, struct loop *loop, enum pump_state state,
                                      struct io_result result)
{
    if (result.state == IO_ERROR)
        return fail(pump, loop, false, result.error);
    return wait_for(pump, state, result);
}

static struct pump_failure run_closing(struct pump *pump, struct loop *loop)
{
    /* A pipe is half-closed by closing it, which its registration must not outlive. */
    if (!stream_can(pump->sink, STREAM_DUPLEX))
        stream_unwatch(pump->sink, loop);
    const struct io_result result = stream_shutdown(pump->sink);
    return result.state == IO_DONE ? finish(pump) : await_sink(pump, loop, PUMP_CLOSING, result);
}

static struct pump_failure end_source(struct pump *pump, struct loop *loop)
{
    pump->source_ended = true;
    if (pump->eof == PUMP_EOF_PASS ||
        (pump->eof == PUMP_EOF_PASS_AFTER_DATA && stream_base(pump->source)->has_given))
        return run_closing(pump, loop);
    stream_set_complete(pump->sink);
    return finish(pump);
}

/* A first reply is often the last, and then one packet can carry it and the end. A first request
 * seldom is, so it is spared the question. */
static bool is_only_message(const struct pump *pump)
{
    return pump->bytes == 0 && stream_base(pump->sink)->has_given && !pump->is_bulk &&
           pump->eof != PUMP_EOF_KEEP && pump->source->pushed_back == NULL &&
           pump->source->ops->is_at_end != NULL && pump->source->ops->is_at_end(pump->source);
}

static struct pump_failure run_reading(struct pump *pump, struct loop *loop)
{
    const struct io_result taken = pump->assumes_end ? io_state(IO_EOF) : take(pump, &loop->pool);

    if (taken.state == IO_EOF)
        return end_source(pump, loop);
    if (taken.state == IO_ERROR)
        return fail(pump, loop, true, taken.error);
    if (taken.state != IO_DONE)
        return wait_for(pump, PUMP_READING, taken);
    const bool is_last = is_only_message(pump);
    pump->sink->is_ending = is_last;
    const struct io_result given = deliver(pump, &loop->pool);
    pump->sink->is_ending = false;
    if (given.state != IO_DONE)
        return await_sink(pump, loop, PUMP_WRITING, given);
    return is_last ? end_source(pump, loop) : await_source(pump, PUMP_READING, taken.more);
}

/* A source that was held back most likely has more, and reading it right away spares the events
 * from being switched over and back. */
static struct pump_failure run_writing(struct pump *pump, struct loop *loop)
{
    const struct io_result given = deliver(pump, &loop->pool);

    if (given.state != IO_DONE)
        return await_sink(pump, loop, PUMP_WRITING, given);
    return pump->is_stopping ? finish(pump) : run_reading(pump, loop);
}

static struct pump_failure run_discarding(struct pump *pump, struct loop *loop)
{
    const struct io_result result = read_into_buffer(pump, &loop->pool);

    release(pump, &loop->pool);
    if (result.state == IO_DONE)
        return await_source(pump, PUMP_DISCARDING, result.more);
    if (result.state == IO_EOF || result.state == IO_ERROR)
        return finish(pump);
    return wait_for(pump, PUMP_DISCARDING, result);
}

void pump_init(struct pump *pump, struct stream *source, struct stream *sink, enum pump_eof eof,
               bool is_eager)
{
    *pump = (struct pump){.source = source, .sink = sink, .eof = eof};
    /* A wrapper may hold bytes already, such as those that came with a handshake. */
    await_source(pump, PUMP_READING,
                 is_eager || source->inner != NULL || source->pushed_back != NULL);
}

struct pump_failure pump_run(struct pump *pump, struct loop *loop)
{
    switch (pump->state) {
    case PUMP_READING:
        return run_reading(pump, loop);
    case PUMP_WRITING:
        return run_writing(pump, loop);
    case PUMP_CLOSING:
        return run_closing(pump, loop);
    case PUMP_DISCARDING:
        return run_discarding(pump, loop);
    case PUMP_DONE:
        break;
    }
    return no_failure;
}

void pump_stop(struct pump *pump)
{
    pump->is_stopping = true;
    if (pump->state == PUMP_READING)
        finish(pump);
}

void pump_drop(struct pump *pump, struct loop *loop)
{
    release(pump, &loop->pool);
    finish(pump);
}

void pump_discard(struct pump *pump)
{
    if (pump->state != PUMP_DONE || pump->has_discarded ||
        !stream_can(pump->source, STREAM_DISCARDS))
        return;
    pump->has_discarded = true;
    await_source(pump, PUMP_DISCARDING, false);
}
