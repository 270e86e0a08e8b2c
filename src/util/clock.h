/* Durations and monotonic time, both in microseconds. */
#ifndef UTIL_CLOCK_H
#define UTIL_CLOCK_H

#include <stdint.h>
#include <time.h>

typedef int64_t usec;

#define MILLISECOND ((usec)1000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

/* Later than any time and longer than any duration, yet safe to add to either. */
#define FOREVER (INT64_MAX / 4)

/* An option's value when the user gave none. */
#define UNSET (-1)

static inline usec clock_read(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000;
}

static inline usec clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline usec usec_min(usec a, usec b)
{
    return a < b ? a : b;
}

static inline usec usec_max(usec a, usec b)
{
    return a > b ? a : b;
}

static inline usec usec_clamp(usec value, usec low, usec high)
{
    return usec_min(usec_max(value, low), high);
}

static inline double usec_to_seconds(usec duration)
{
    return (double)duration / (double)SECOND;
}

#endif
