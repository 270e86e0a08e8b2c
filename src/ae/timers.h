/* The timers of one loop: a heap ordered by deadline, and a hash table to find them by id. */
#ifndef AE_TIMERS_H
#define AE_TIMERS_H

#include "ae.h"

#include <stddef.h>
#include <stdint.h>

typedef struct aeTimer aeTimer;

/* All zero is the empty set. */
typedef struct {
    aeTimer **heap;
    aeTimer **buckets;
    size_t capacity; /* of both arrays; a power of two */
    size_t waiting;  /* timers in the heap */
    size_t running;  /* timers that left the heap while their handler runs */
    aeTimer *ended;  /* timers whose finalizer is still to run */
    long long nextId;
    int64_t lastInstant;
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
