#include "io/pace.h"

struct pace {
    struct stream stream;
    double rate;
    double burst;
    double allowance;
    usec updated;
    size_t unit;
};

static void refill(struct pace *pace)
{
    const usec now = clock_now();

    pace->allowance += pace->rate * usec_to_seconds(now - pace->updated);
    if (pace->allowance > pace->burst)
        pace->allowance = pace->burst;
    pace->updated = now;
}

/* Reading waits for most of a burst: that keeps wake-ups few, and a late timer loses nothing. */
static usec time_to_wait(const struct pace *pace)
{
    const double wanted = pace->burst > 2 ? pace->burst * 0.9 : 1;

    if (pace->allowance >= wanted)
        return 0;
    return 1 + (usec)((wanted - pace->allowance) / pace->rate * (double)SECOND);
}

static struct io_result pace_read(struct stream *stream, char *data, size_t size)
{
    struct pace *pace = OWNER(stream, struct pace, stream);

    refill(pace);
    const usec delay = pace->allowance >= (double)size ? 0 : time_to_wait(pace);
    if (delay > 0)
        return io_pause(delay);
    size =
        size_min(size, pace->allowance > (double)pace->unit ? (size_t)pace->allowance : pace->unit);
    struct io_result result = stream_read(stream->inner, data, size);
    if (result.state != IO_DONE)
        return result;
    pace->allowance -= (double)result.bytes;
    /* The news is the pause; learning of it from an event would cost two system calls. */
    result.more |= result.bytes == size;
    return result;
}

bool pace_wrap(struct stream **stream, uint64_t bytes_per_second, size_t unit)
{
    static const struct stream_ops ops = {.read = pace_read};

    struct pace *pace = stream_wrap(stream, sizeof *pace, &ops);
    if (pace == NULL)
        return false;
    pace->rate = (double)bytes_per_second;
    pace->burst = pace->rate > 10 ? pace->rate / 10 : 1;
    pace->allowance = pace->burst;
    pace->unit = unit;
    pace->updated = clock_now();
    return true;
}
