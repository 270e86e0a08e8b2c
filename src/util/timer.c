#include "util/timer.h"

#include <stddef.h>

static int on_time(aeEventLoop *ae, long long id, void *data)
{
    struct timer *timer = data;

    timer->due = FOREVER;
    timer->fire(timer);
    return AE_NOMORE;
}

static int on_deadline(aeEventLoop *ae, long long id, void *data)
{
    struct timer *timer = data;

    timer->due = FOREVER;
    timer_start(timer, 0);
    return AE_NOMORE;
}

static void start(struct timer *timer, usec delay, aeTimeProc *handler)
{
    struct timers *timers = timer->timers;
    const long long milliseconds = (usec_max(delay, 0) + MILLISECOND - 1) / MILLISECOND;

    timer_stop(timer);
    if (delay > FOREVER / 2)
        return;
    timer->due = clock_now() + delay;
    timer->id = aeCreateTimeEvent(timers->ae, milliseconds, handler, timer, NULL);
    if (timer->id == AE_ERR) {
        timer->next_unregistered = timers->unregistered;
        timers->unregistered = timer;
    }
}

void timer_init(struct timer *timer, struct timers *timers, void (*fire)(struct timer *timer))
{
    *timer = (struct timer){.timers = timers, .due = FOREVER, .fire = fire};
}

void timer_start(struct timer *timer, usec delay)
{
    start(timer, delay, on_time);
}

void timer_start_deadline(struct timer *timer, usec delay)
{
    start(timer, delay, on_deadline);
}

void timer_stop(struct timer *timer)
{
    if (!timer_is_running(timer))
        return;
    struct timer **link = &timer->timers->unregistered;
    while (*link != NULL && *link != timer)
        link = &(*link)->next_unregistered;
    if (*link != NULL)
        *link = timer->next_unregistered;
    else
        aeDeleteTimeEvent(timer->timers->ae, timer->id);
    timer->due = FOREVER;
}

void timers_run_unregistered(struct timers *timers)
{
    struct timer *first = timers->unregistered;

    if (first == NULL)
        return;
    for (struct timer *timer = first; timer != NULL; timer = timer->next_unregistered) {
        if (timer->due < first->due)
            first = timer;
    }
    const usec left = first->due - clock_now();
    timer_start(first, left > 0 ? left : FOREVER);
    if (left <= 0)
        first->fire(first);
}
