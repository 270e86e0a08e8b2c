#include "check/histogram.h"

#include "util/list.h"
#include "util/text.h"

static size_t bucket_of(usec duration)
{
    size_t halvings = 0;

    for (; duration >= 2 * HISTOGRAM_STEPS; duration /= 2)
        halvings++;
    return halvings * HISTOGRAM_STEPS + (size_t)duration;
}

static usec middle_of(size_t bucket)
{
    const size_t halvings = bucket < HISTOGRAM_STEPS ? 0 : bucket / HISTOGRAM_STEPS - 1;
    const usec width = (usec)1 << halvings;

    return (usec)(bucket - halvings * HISTOGRAM_STEPS) * width + width / 2;
}

void histogram_add(struct histogram *histogram, usec duration)
{
    histogram->min = histogram->count > 0 ? usec_min(histogram->min, duration) : duration;
    histogram->max = usec_max(histogram->max, duration);
    histogram->count++;
    histogram->buckets[size_min(bucket_of(duration), COUNT(histogram->buckets) - 1)]++;
}

usec histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    const uint64_t rank = (histogram->count * percent + 99) / 100;
    size_t bucket = 0;

    if (rank <= 1 || rank >= histogram->count)
        return rank <= 1 ? histogram->min : histogram->max;
    for (uint64_t seen = histogram->buckets[0]; seen < rank;)
        seen += histogram->buckets[++bucket];
    return usec_clamp(middle_of(bucket), histogram->min, histogram->max);
}
