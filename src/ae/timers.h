/* The timers of one loop. Each has a slot, which its id names. Slots come in groups, and a binary
 * tree holds for each group a time before which none of its timers is due.
 *
 * Most timers are deleted long before their time, and with many of them the cost is in cache
 * misses. So new timers take the vacant slots in turn, which writes memory in order, and a deletion
 * changes one word. The tree learns of it only when that group seems to be the next. */
#ifndef AE_TIMERS_H
#define AE_TIMERS_H

#include "ae.h"
#include "clock.h"

#include <stdint.h>

typedef struct aeTimer aeTimer;

/* All zero is the empty set. */
typedef struct {
    aeTimer *slots;
    uint32_t *tags;    /* each slot's state and generation */
    int64_t *tree;     /* node n has the children 2n and 2n + 1; group g is node `groups` + g */
    uint32_t groups;   /* a power of two */
    uint32_t occupied; /* slots that are not vacant */
    uint32_t cursor;   /* the group that new timers go to */
    uint32_t offered;  /* a bit for each slot there that they may take */
    uint32_t earliest; /* the slot that was found to be, and may still be */
    uint32_t ended;    /* the first slot whose finalizer is still to run, plus one; or 0 */
    aeClock clock;
} aeTimers;

/* Ends every timer, runs the finalizers and frees the memory. */
void aeTimersRelease(aeTimers *timers, aeEventLoop *loop);

/* These two carry out aeCreateTimeEvent and aeDeleteTimeEvent. */
long long aeTimersAdd(aeTimers *timers, long long milliseconds, aeTimeProc *proc, void *data,
                      aeEventFinalizerProc *finalizer);
int aeTimersRemove(aeTimers *timers, long long id);

/* The milliseconds until there is work, rounded up and clamped to an int; -1 if there is none. */
int aeTimersTimeout(aeTimers *timers);
/* Runs the timers that are due, then the finalizers. Returns the number of handlers run. */
int aeTimersRun(aeTimers *timers, aeEventLoop *loop);

#endif
