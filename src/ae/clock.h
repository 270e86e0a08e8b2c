/* The time for one loop's timers, in nanoseconds of the monotonic clock. */
#ifndef AE_CLOCK_H
#define AE_CLOCK_H

#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define AE_NS_PER_MS INT64_C(1000000)

/* What the kernel makes the monotonic clock from. */
typedef enum { AE_SOURCE_UNKNOWN, AE_SOURCE_COUNTER, AE_SOURCE_OTHER } aeClockSource;

/* Starts out zeroed. */
typedef struct {
    int64_t lastInstant;
    /* Of aeClockUpperBound. */
    aeClockSource source;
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

#if defined __x86_64__ && defined __linux__

/* The time stamp counter ticks at least once in 2 ns, so a reading that is still in use is younger
 * than the margin, with some to spare. */
enum { AE_TICK_NS_MAX = 2, AE_READING_TICKS = 32768, AE_READING_MARGIN_NS = 70000 };

/* A counter may stand still in a sleep, or differ between cores. Only a clock that is made from it
 * can't run on without it. */
static inline aeClockSource aeClockFindSource(void)
{
    char name[sizeof "tsc\n"] = "";
    int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                  O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return AE_SOURCE_OTHER;
    ssize_t size = read(fd, name, sizeof name - 1);
    close(fd);
    return size > 0 && strcmp(name, "tsc\n") == 0 ? AE_SOURCE_COUNTER : AE_SOURCE_OTHER;
}

/* A counter that has been slower since the last reading, as under an emulator, is not trusted. */
__attribute__((noinline, unused)) static void aeClockRenewReading(aeClock *clock, uint64_t ticks)
{
    if (clock->source == AE_SOURCE_UNKNOWN)
        clock->source = aeClockFindSource();
    int64_t now = aeClockNow(clock);
    uint64_t leastTicks = (uint64_t)(now - clock->reading) / AE_TICK_NS_MAX;
    int isTrusted =
        clock->source == AE_SOURCE_COUNTER && ticks - clock->ticksAtReading >= leastTicks;
    clock->ticksToLive = isTrusted ? AE_READING_TICKS : 0;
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
