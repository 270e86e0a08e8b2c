/* Gives one kind of costly work, such as TLS handshakes, a bounded share of each turn of a loop.
 * What finds the share spent has to wait, so that open connections are served in between. Groups
 * of tasks take turns, so that a crowd in one holds up no other. */
#ifndef IO_TIME_SHARE_H
#define IO_TIME_SHARE_H

#include "util/mailbox.h"
#include "util/timer.h"

/* Groups are spread over the queues by a hash. A prime, so that addresses spread well. */
enum { TIME_SHARE_QUEUES = 61 };

struct time_share {
    usec spent;      /* in this turn; the loop clears it */
    usec resumed_at; /* when the loop last went on to its other work, with tasks waiting */
    struct list queues[TIME_SHARE_QUEUES];
    unsigned next_queue;
    unsigned arrivals; /* in the queues, since the timer last fired */
    struct timer timer;
};

void time_share_init(struct time_share *share, struct timers *timers);

bool time_share_has_room(const struct time_share *share);

/* Runs the task now if there is room, and otherwise in a later turn, after those of its group. */
void time_share_run(struct time_share *share, struct task *task, const void *group);

/* Harmless for a task that is not waiting. */
static inline void time_share_withdraw(struct task *task)
{
    list_remove(&task->node);
}

#endif
