/* Gives one kind of costly work, such as TLS handshakes, a bounded share of each turn of a loop.
 * What finds the share spent waits in order, so that open connections are served in between. */
#ifndef IO_TIME_SHARE_H
#define IO_TIME_SHARE_H

#include "util/mailbox.h"
#include "util/timer.h"

struct time_share {
    usec spent; /* in this turn; the loop clears it */
    struct list waiting;
    unsigned arrivals; /* in `waiting`, since the timer last fired */
    struct timer timer;
};

void time_share_init(struct time_share *share, struct timers *timers);

bool time_share_has_room(const struct time_share *share);

/* Runs the task now if there is room, and otherwise in a later turn. */
void time_share_run(struct time_share *share, struct task *task);

/* Harmless for a task that is not waiting. */
static inline void time_share_withdraw(struct task *task)
{
    list_remove(&task->node);
}

#endif
