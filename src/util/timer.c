#include "util/timer.h"

#include <stddef.h>

static int on_time(aeEventLoop *ae, long long id, void *data)
{
    struct timer *timer = data;

    timer->id = AE_ERR;
    timer->fire(timer);
    return AE_NOMORE;
}

void timer_init(struct timer *timer, aeEventLoop *ae, void (*fire)(struct timer *timer))
{
    *timer = (struct timer){.ae = ae, .id = AE_ERR, .fire = fire};
}

bool timer_start(struct timer *timer, usec delay)
{
    const long long milliseconds = (usec_max(delay, 0) + MILLISECOND - 1) / MILLISECOND;

    timer_stop(timer);
    if (delay > FOREVER / 2)
        return true;
    timer->id = aeCreateTimeEvent(timer->ae, milliseconds, on_time, timer, NULL);
    return timer_is_running(timer);
}

void timer_stop(struct timer *timer)
{
    if (timer_is_running(timer))
        aeDeleteTimeEvent(timer->ae, timer->id);
    timer->id = AE_ERR;
}
