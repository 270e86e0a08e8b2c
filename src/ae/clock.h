/* The time for one loop's timers, in nanoseconds of the monotonic clock. */
#ifndef AE_CLOCK_H
#define AE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define AE_NS_PER_MS INT64_C(1000000)

/* Starts out zeroed. */
typedef struct {
    int64_t lastInstant;
    /* Of aeClockUpperBound. */
    int64_t lastBound;
    int64_t reading;
    uint64_t ticksAtReading;
    uint64_t ticksToLive; /* how long the reading may be used */
} aeClock;

/* The time, but never the same value twice. However coarse the clock, a timer armed during a pass
 * is then due after that pass began, and before the next if its delay is zero. */
static inline int64_t aeClockNow(aeClock *clock)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t instant = now.tv_sec * 1000 * AE_NS_PER_MS + now.tv_nsec;
    clock->lastInstant = instant > clock->lastInstant ? instant : clock->lastInstant + 1;
    return clock->lastInstant;
}

#ifdef __x86_64__

/* The time stamp counter ticks at least once in 2 ns, so a reading that is still in use is younger
 * than the margin, with some to spare. */
enum { AE_TICK_NS_MAX = 2, AE_READING_TICKS = 32768, AE_READING_MARGIN_NS = 70000 };

/* A counter that has been slower since the last reading, as under an emulator, is not trusted. */
static inline void aeClockRenewReading(aeClock *clock, uint64_t ticks)
{
    int64_t now = aeClockNow(clock);
    uint64_t leastTicks = (uint64_t)(now - clock->reading) / AE_TICK_NS_MAX;
    clock->ticksToLive = ticks - clock->ticksAtReading >= leastTicks ? AE_READING_TICKS : 0;
    clock->reading = now;
    clock->ticksAtReading = ticks;
    if (clock->lastBound < now + AE_READING_MARGIN_NS)
        clock->lastBound = now + AE_READING_MARGIN_NS;
}

/* A time that is not in the past and the margin ahead at most, and later with each call.
 * Reading the clock waits for all of the CPU's pending loads, which costs more than the rest of a
 * timer's start. So calls in a burst share one reading. */
static inline int64_t aeClockUpperBound(aeClock *clock)
{
    uint64_t ticks = __builtin_ia32_rdtsc();
    if (ticks - clock->ticksAtReading >= clock->ticksToLive)
        aeClockRenewReading(clock, ticks);
    return ++clock->lastBound;
}

#else

static inline int64_t aeClockUpperBound(aeClock *clock)
{
    return aeClockNow(clock);
}

#endif

#endif
