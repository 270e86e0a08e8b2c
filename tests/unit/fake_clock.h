/* A monotonic clock that moves only when the test moves it. */
#ifndef FAKE_CLOCK_H
#define FAKE_CLOCK_H

#include "unit.h"

#include <time.h>

static int64_t clock_ms = 1000;
static long clock_reads;

/* Takes the place of the C library's in the program that includes this. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    CHECK_EQ(clock, CLOCK_MONOTONIC);
    clock_reads++;
    *time = (struct timespec){.tv_sec = clock_ms / 1000, .tv_nsec = clock_ms % 1000 * 1000000};
    return 0;
}

#endif
