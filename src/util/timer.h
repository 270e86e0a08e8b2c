/* A one-shot ae time event that lives inside its owner. */
#ifndef UTIL_TIMER_H
#define UTIL_TIMER_H

#include <stdbool.h>

#include "ae/ae.h"
#include "util/clock.h"

struct timer {
    aeEventLoop *ae;
    long long id;
    /* May start the timer again, or free its owner. */
    void (*fire)(struct timer *timer);
};

void timer_init(struct timer *timer, aeEventLoop *ae, void (*fire)(struct timer *timer));

/* Replaces any earlier start. Never fires early, and with a delay near FOREVER not at all.
 * False when memory is short. */
bool timer_start(struct timer *timer, usec delay);

void timer_stop(struct timer *timer);

static inline bool timer_is_running(const struct timer *timer)
{
    return timer->id != AE_ERR;
}

#endif
