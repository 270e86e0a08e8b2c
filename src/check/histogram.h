/* Percentiles of any number of durations, in a fixed space and to within half a percent. */
#ifndef CHECK_HISTOGRAM_H
#define CHECK_HISTOGRAM_H

#include <stdint.h>

#include "util/clock.h"

/* Each power of two is cut into so many buckets. The powers reach past a day. */
enum { HISTOGRAM_STEPS = 128, HISTOGRAM_POWERS = 32 };

/* Starts out zeroed. */
struct histogram {
    uint64_t count;
    usec min;
    usec max;
    uint64_t buckets[HISTOGRAM_STEPS * HISTOGRAM_POWERS];
};

void histogram_add(struct histogram *histogram, usec duration);

/* The least duration that so many percent of all don't exceed; with 0 and 100, exactly the least
 * and the greatest. There must be one. */
usec histogram_percentile(const struct histogram *histogram, unsigned percent);

#endif
