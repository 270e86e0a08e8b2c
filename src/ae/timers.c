#include "timers.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>

#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)
#define FIRST_CAPACITY 8

/* Positions of a timer that is outside the heap because its handler is running. */
#define RUNNING SIZE_MAX
#define RUNNING_DELETED (SIZE_MAX - 1)

struct aeTimer {
    long long id;
    int64_t deadline; /* monotonic nanoseconds */
    aeTimeProc *proc;
    aeEventFinalizerProc *finalizer;
    void *data;
    aeTimer *next;   /* in its bucket, or among the ended */
    size_t position; /* in the heap */
};

/* The monotonic time, but never the same value twice. However coarse the clock, a timer armed
 * during a pass is then due after that pass began, and before the next if its delay is zero. */
static int64_t nextInstant(aeTimers *timers)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t instant = now.tv_sec * NS_PER_SECOND + now.tv_nsec;
    timers->lastInstant = instant > timers->lastInstant ? instant : timers->lastInstant + 1;
    return timers->lastInstant;
}

static int64_t deadlineAfter(aeTimers *timers, long long milliseconds)
{
    int64_t now = nextInstant(timers);
    if (milliseconds <= 0)
        return now;
    if (milliseconds > (INT64_MAX - now) / NS_PER_MS)
        return INT64_MAX;
    return now + milliseconds * NS_PER_MS;
}

static void place(aeTimers *timers, aeTimer *timer, size_t position)
{
    timers->heap[position] = timer;
    timer->position = position;
}

/* Fills the heap's hole at `hole` with `timer`, moving the hole up or down until order holds. */
static void settle(aeTimers *timers, aeTimer *timer, size_t hole)
{
    aeTimer **heap = timers->heap;
    while (hole > 0 && timer->deadline < heap[(hole - 1) / 2]->deadline) {
        place(timers, heap[(hole - 1) / 2], hole);
        hole = (hole - 1) / 2;
    }
    for (size_t child = 2 * hole + 1; child < timers->waiting; child = 2 * hole + 1) {
        if (child + 1 < timers->waiting && heap[child + 1]->deadline < heap[child]->deadline)
            child++;
        if (timer->deadline <= heap[child]->deadline)
            break;
        place(timers, heap[child], hole);
        hole = child;
    }
    place(timers, timer, hole);
}

static void arm(aeTimers *timers, aeTimer *timer, long long milliseconds)
{
    timer->deadline = deadlineAfter(timers, milliseconds);
    settle(timers, timer, timers->waiting++);
}

static void disarm(aeTimers *timers, const aeTimer *timer)
{
    aeTimer *last = timers->heap[--timers->waiting];
    if (last != timer)
        settle(timers, last, timer->position);
}

/* Multiplying by 2^64 over the golden ratio spreads ids that survive at a regular stride. */
static aeTimer **bucketOf(const aeTimers *timers, long long id)
{
    uint64_t hash = ((uint64_t)id * UINT64_C(0x9e3779b97f4a7c15)) >> 32;
    return &timers->buckets[hash & (timers->capacity - 1)];
}

/* The link that leads to the timer `id`, or the null link at the end of its bucket. */
static aeTimer **linkTo(const aeTimers *timers, long long id)
{
    aeTimer **link = bucketOf(timers, id);
    while (*link && (*link)->id != id)
        link = &(*link)->next;
    return link;
}

static void push(aeTimer **list, aeTimer *timer)
{
    timer->next = *list;
    *list = timer;
}

static aeTimer *pop(aeTimer **list)
{
    aeTimer *timer = *list;
    *list = timer->next;
    return timer;
}

/* Running timers keep their room in the heap, so that arming them again cannot fail. */
static int makeRoom(aeTimers *timers)
{
    size_t oldCapacity = timers->capacity;
    if (timers->waiting + timers->running < oldCapacity)
        return AE_OK;
    size_t capacity = oldCapacity ? 2 * oldCapacity : FIRST_CAPACITY;
    aeTimer **heap = realloc(timers->heap, capacity * sizeof(aeTimer *));
    if (!heap)
        return AE_ERR;
    timers->heap = heap;
    aeTimer **buckets = calloc(capacity, sizeof(aeTimer *));
    if (!buckets)
        return AE_ERR;

    aeTimer **oldBuckets = timers->buckets;
    timers->buckets = buckets;
    timers->capacity = capacity;
    for (size_t i = 0; i < oldCapacity; i++) {
        while (oldBuckets[i]) {
            aeTimer *timer = pop(&oldBuckets[i]);
            push(bucketOf(timers, timer->id), timer);
        }
    }
    free(oldBuckets);
    return AE_OK;
}

long long aeTimersAdd(aeTimers *timers, long long milliseconds, aeTimeProc *proc, void *data,
                      aeEventFinalizerProc *finalizer)
{
    if (!proc) {
        errno = EINVAL;
        return AE_ERR;
    }
    aeTimer *timer = makeRoom(timers) == AE_OK ? malloc(sizeof *timer) : NULL;
    if (!timer)
        return AE_ERR;
    *timer = (aeTimer){.id = timers->nextId++, .proc = proc, .finalizer = finalizer, .data = data};
    push(bucketOf(timers, timer->id), timer);
    arm(timers, timer, milliseconds);
    return timer->id;
}

/* Takes over a timer that is in neither the heap nor a bucket. */
static void end(aeTimers *timers, aeTimer *timer)
{
    if (timer->finalizer)
        push(&timers->ended, timer);
    else
        free(timer);
}

int aeTimersRemove(aeTimers *timers, long long id)
{
    aeTimer **link = timers->buckets ? linkTo(timers, id) : NULL;
    if (!link || !*link)
        return AE_ERR;
    aeTimer *timer = pop(link);
    if (timer->position == RUNNING) {
        timer->position = RUNNING_DELETED;
    } else {
        disarm(timers, timer);
        end(timers, timer);
    }
    return AE_OK;
}

int aeTimersTimeout(aeTimers *timers)
{
    if (timers->ended)
        return 0;
    if (timers->waiting == 0)
        return -1;
    int64_t remaining = timers->heap[0]->deadline - nextInstant(timers);
    if (remaining <= 0)
        return 0;
    int64_t milliseconds = (remaining - 1) / NS_PER_MS + 1;
    return milliseconds < INT_MAX ? (int)milliseconds : INT_MAX;
}

static void fire(aeTimers *timers, aeEventLoop *loop, aeTimer *timer)
{
    disarm(timers, timer);
    timer->position = RUNNING;
    timers->running++;
    int delay = timer->proc(loop, timer->id, timer->data);
    timers->running--;

    if (delay == AE_NOMORE)
        aeTimersRemove(timers, timer->id);
    if (timer->position == RUNNING_DELETED)
        end(timers, timer);
    else
        arm(timers, timer, delay);
}

static void runFinalizers(aeTimers *timers, aeEventLoop *loop)
{
    while (timers->ended) {
        aeTimer *timer = pop(&timers->ended);
        timer->finalizer(loop, timer->data);
        free(timer);
    }
}

int aeTimersRun(aeTimers *timers, aeEventLoop *loop)
{
    int handled = 0;
    if (timers->waiting > 0) {
        int64_t start = nextInstant(timers);
        for (; timers->waiting > 0 && timers->heap[0]->deadline <= start; handled++)
            fire(timers, loop, timers->heap[0]);
    }
    runFinalizers(timers, loop);
    return handled;
}

void aeTimersRelease(aeTimers *timers, aeEventLoop *loop)
{
    /* Finalizers may create and delete timers, so look again after each. */
    runFinalizers(timers, loop);
    while (timers->waiting > 0) {
        aeTimersRemove(timers, timers->heap[timers->waiting - 1]->id);
        runFinalizers(timers, loop);
    }
    free(timers->buckets);
    free(timers->heap);
}
