#include "io/time_share.h"

#define SHARE (2 * MILLISECOND)

/* So many at once mean that the poll was full, and other events are still behind them. */
enum { CROWD = 128 };

static void run_timed(struct time_share *share, struct task *task)
{
    const usec started = clock_now();

    task->run(task);
    share->spent += clock_now() - started;
}

static void on_turn(struct timer *timer)
{
    struct time_share *share = CONTAINER_OF(timer, struct time_share, timer);

    while (share->arrivals < CROWD && share->spent < SHARE && !list_is_empty(&share->waiting)) {
        struct task *task = CONTAINER_OF(share->waiting.next, struct task, node);

        list_remove(&task->node);
        run_timed(share, task);
    }
    share->arrivals = 0;
    if (!list_is_empty(&share->waiting))
        timer_start(timer, 0);
}

void time_share_init(struct time_share *share, struct timers *timers)
{
    *share = (struct time_share){0};
    list_init(&share->waiting);
    timer_init(&share->timer, timers, on_turn);
}

bool time_share_has_room(const struct time_share *share)
{
    return share->spent < SHARE && list_is_empty(&share->waiting);
}

void time_share_run(struct time_share *share, struct task *task)
{
    if (time_share_has_room(share)) {
        run_timed(share, task);
        return;
    }
    list_append(&share->waiting, &task->node);
    share->arrivals++;
    if (!timer_is_running(&share->timer))
        timer_start(&share->timer, 0);
}
