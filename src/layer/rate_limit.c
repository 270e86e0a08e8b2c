/* --rate: limits how fast a stream is read. Bursts are a tenth of a second's worth at most, but a
 * datagram is never cut: one that exceeds the burst runs up a debt. */
#include "layer/handshake.h"

struct rate_limit {
    struct stream stream;
    double rate;
    double burst;
    double allowance;
    usec updated;
    size_t unit;
};

static void refill(struct rate_limit *limit)
{
    const usec now = clock_now();

    limit->allowance += limit->rate * usec_to_seconds(now - limit->updated);
    if (limit->allowance > limit->burst)
        limit->allowance = limit->burst;
    limit->updated = now;
}

/* Reading waits for most of a burst: that keeps wake-ups few, and a late timer loses nothing. */
static usec time_to_wait(const struct rate_limit *limit)
{
    const double wanted = limit->burst > 2 ? limit->burst * 0.9 : 1;

    if (limit->allowance >= wanted)
        return 0;
    return 1 + (usec)((wanted - limit->allowance) / limit->rate * (double)SECOND);
}

static struct io_result limited_read(struct stream *stream, char *data, size_t size)
{
    struct rate_limit *limit = CONTAINER_OF(stream, struct rate_limit, stream);

    refill(limit);
    const usec delay = limit->allowance >= (double)size ? 0 : time_to_wait(limit);
    if (delay > 0)
        return io_pause(delay);
    size = size_min(size, limit->allowance > (double)limit->unit ? (size_t)limit->allowance
                                                                 : limit->unit);
    struct io_result result = stream_read(stream->inner, data, size);
    if (result.state != IO_DONE)
        return result;
    limit->allowance -= (double)result.bytes;
    /* The news is the pause; learning of it from an event would cost two system calls. */
    result.more |= result.bytes == size;
    return result;
}

static bool applies(const struct endpoint *endpoint)
{
    return endpoint->options->rate != UNSET;
}

static bool begin(struct handshake *handshake)
{
    static const struct stream_ops ops = {.read = limited_read};
    const struct rule_options *options = handshake->endpoint->options;
    struct rate_limit *limit = stream_wrap(&handshake->stream, sizeof *limit, &ops);

    if (limit == NULL)
        return false;
    limit->rate = (double)options->rate;
    limit->burst = limit->rate > 10 ? limit->rate / 10 : 1;
    limit->allowance = limit->burst;
    limit->unit = options->rate_unit;
    limit->updated = clock_now();
    return true;
}

const struct layer rate_limit_layer = {.applies = applies, .begin = begin};
