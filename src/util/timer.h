/* A one-shot ae time event that lives inside its owner. Starting one can't fail. */
#ifndef UTIL_TIMER_H
#define UTIL_TIMER_H

#include <stdbool.h>

#include "ae/ae.h"
#include "util/clock.h"

/* The timers of one loop. */
struct timers {
    aeEventLoop *ae;
    struct timer *unregistered; /* those that ae had no memory for */
};

struct timer {
    struct timers *timers;
    union {
        long long id;
        struct timer *next_unregistered;
    };
    usec due; /* FOREVER while it is stopped */
    /* May start the timer again, or free its owner. */
    void (*fire)(struct timer *timer);
};

void timer_init(struct timer *timer, struct timers *timers, void (*fire)(struct timer *timer));

/* Replaces any earlier start. Never fires early, and with a delay near FOREVER not at all. */
void timer_start(struct timer *timer, usec delay);

/* The same for a limit on a wait. The loop polls once more before it fires, so that what came
 * while the process was stopped or busy is handled first. */
void timer_start_deadline(struct timer *timer, usec delay);

void timer_stop(struct timer *timer);

/* Fires or registers one unregistered timer. While there are any, the loop must not sleep. */
void timers_run_unregistered(struct timers *timers);

static inline bool timer_is_running(const struct timer *timer)
{
    return timer->due != FOREVER;
}

#endif
