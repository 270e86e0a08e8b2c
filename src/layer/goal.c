#include "layer/goal.h"

#include "layer/handshake.h"

static struct io_result goal_read(struct stream *stream, char *data, size_t size)
{
    struct goal *goal = CONTAINER_OF(stream, struct goal, stream);

    if (goal->is_reached && !goal->is_reported) {
        goal->is_reported = true;
        return io_state(IO_EOF);
    }
    struct io_result result = stream_read(stream->inner, data, size);
    if (result.state != IO_DONE || goal->is_reached)
        return result;
    goal->is_matched =
        goal->matcher.pattern.size > 0 && matcher_feed(&goal->matcher, data, result.bytes);
    goal->is_reached = goal->is_matched || (goal->reads_left > 0 && --goal->reads_left == 0);
    result.more |= goal->is_reached;
    return result;
}

static void goal_close(struct stream *stream, bool abort)
{
    matcher_destroy(&CONTAINER_OF(stream, struct goal, stream)->matcher);
}

static const struct stream_ops ops = {.read = goal_read, .close = goal_close};

const struct goal *goal_of(struct stream *stream)
{
    stream = stream_find(stream, &ops);
    return stream != NULL ? CONTAINER_OF(stream, struct goal, stream) : NULL;
}

static bool applies(const struct endpoint *endpoint)
{
    return endpoint->is_left &&
           (endpoint->options->expect.size > 0 || endpoint->options->receive_limit != UNSET);
}

static bool begin(struct handshake *handshake)
{
    const struct rule_options *options = handshake->endpoint->options;
    struct goal *goal = stream_wrap(&handshake->stream, sizeof *goal, &ops);

    if (goal == NULL)
        return false;
    goal->reads_left = options->receive_limit;
    return options->expect.size == 0 || matcher_init(&goal->matcher, options->expect);
}

const struct layer goal_layer = {.applies = applies, .begin = begin};
