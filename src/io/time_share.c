#include "io/time_share.h"

#define SHARE (2 * MILLISECOND)
#define SHARE_MAX (20 * MILLISECOND)

/* So many at once mean that the poll was full, and other events are still behind them. */
enum { CROWD = 128 };

static void run_timed(struct time_share *share, struct task *task)
{
    const usec started = clock_now();

    task->run(task);
    share->spent += clock_now() - started;
}

/* The next queue that has a task, or NULL. */
static struct list *find_queue(struct time_share *share)
{
    for (int i = 0; i < TIME_SHARE_QUEUES; i++) {
        if (!list_is_empty(&share->queues[share->next_queue]))
            return &share->queues[share->next_queue];
        share->next_queue = (share->next_queue + 1) % TIME_SHARE_QUEUES;
    }
    return NULL;
}

/* Where other work makes the turns long, a fixed share would starve the tasks. */
static void on_turn(struct timer *timer)
{
    struct time_share *share = CONTAINER_OF(timer, struct time_share, timer);
    const usec limit = usec_clamp((clock_now() - share->resumed_at) / 2, SHARE, SHARE_MAX);
    struct list *queue;

    while ((queue = find_queue(share)) != NULL && share->arrivals < CROWD && share->spent < limit) {
        struct task *task = CONTAINER_OF(queue->next, struct task, node);

        list_remove(&task->node);
        share->next_queue = (share->next_queue + 1) % TIME_SHARE_QUEUES;
        run_timed(share, task);
    }
    share->arrivals = 0;
    share->resumed_at = clock_now();
    if (queue != NULL)
        timer_start(timer, 0);
}

void time_share_init(struct time_share *share, struct timers *timers)
{
    *share = (struct time_share){0};
    for (int i = 0; i < TIME_SHARE_QUEUES; i++)
        list_init(&share->queues[i]);
    timer_init(&share->timer, timers, on_turn);
}

/* The timer runs for as long as any task waits. */
bool time_share_has_room(const struct time_share *share)
{
    return share->spent < SHARE && !timer_is_running(&share->timer);
}

void time_share_run(struct time_share *share, struct task *task, const void *group)
{
    if (time_share_has_room(share)) {
        run_timed(share, task);
        return;
    }
    list_append(&share->queues[(uintptr_t)group % TIME_SHARE_QUEUES], &task->node);
    share->arrivals++;
    if (!timer_is_running(&share->timer)) {
        share->resumed_at = clock_now();
        timer_start(&share->timer, 0);
    }
}
