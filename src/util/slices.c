#include "util/slices.h"

#include "util/list.h"

#define SLICE (2 * MILLISECOND)

void slices_run(struct slices *slices)
{
    const usec until = clock_now() + SLICE;
    usec pause = 0;

    while (pause == 0 && clock_now() < until)
        pause = slices->step(slices);
    if (pause != FOREVER)
        timer_start_deadline(&slices->timer, pause);
}

static void on_turn(struct timer *timer)
{
    slices_run(CONTAINER_OF(timer, struct slices, timer));
}

void slices_init(struct slices *slices, struct timers *timers, usec (*step)(struct slices *slices))
{
    slices->step = step;
    timer_init(&slices->timer, timers, on_turn);
}

void slices_finish(struct slices *slices)
{
    timer_stop(&slices->timer);
    while (slices->step(slices) != FOREVER)
        continue;
}
