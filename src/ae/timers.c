#include "timers.h"

#include <errno.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>

#define NEVER INT64_MAX /* in the tree, where there is no timer */
#define LATEST (NEVER - 1)

enum { GROUP_SIZE = 32, ROOT = 1 };

/* More could overflow a size on a 32-bit machine. */
#define GROUPS_MAX ((SIZE_MAX < UINT32_MAX * UINT64_C(64) ? SIZE_MAX / 64 : INT32_MAX) / GROUP_SIZE)

/* A tag is a state, a flag, and above them the slot's generation: how many timers it has had.
 * An id is the generation above the slot's number. */
enum state {
    VACANT,
    ARMED,
    RUNNING,
    SPENT /* deleted while running, or waiting for its finalizer, or out of generations */
};
enum { STATE_MASK = 3, HAS_FINALIZER = 4, GENERATION_SHIFT = 3, SLOT_BITS = 32 };
#define LAST_GENERATION (UINT32_MAX >> GENERATION_SHIFT)

/* The margin of aeClockUpperBound can make a poll last another millisecond. That is worth it only
 * for long delays, and where there are many. Capacity never shrinks, so equal delays keep their
 * order. */
enum { LONG_DELAY_MS = 1000, MANY_SLOTS = 1024 };

struct aeTimer {
    union {
        int64_t deadline;
        uint32_t nextEnded;
    };
    aeTimeProc *proc;
    aeEventFinalizerProc *finalizer;
    void *data;
};

static enum state stateOf(const aeTimers *timers, uint32_t slot)
{
    return timers->tags[slot] & STATE_MASK;
}

static void setState(aeTimers *timers, uint32_t slot, enum state state)
{
    timers->tags[slot] = (timers->tags[slot] & ~(uint32_t)STATE_MASK) | state;
}

static uint32_t generationOf(const aeTimers *timers, uint32_t slot)
{
    return timers->tags[slot] >> GENERATION_SHIFT;
}

static long long idOf(const aeTimers *timers, uint32_t slot)
{
    return (long long)generationOf(timers, slot) << SLOT_BITS | slot;
}

static uint32_t capacityOf(const aeTimers *timers)
{
    return timers->groups * GROUP_SIZE;
}

static inline int64_t deadlineAfter(aeTimers *timers, long long milliseconds)
{
    bool mayBeLate = milliseconds >= LONG_DELAY_MS && capacityOf(timers) >= MANY_SLOTS;
    int64_t now = mayBeLate ? aeClockUpperBound(&timers->clock) : aeClockNow(&timers->clock);
    if (milliseconds <= 0)
        return now;
    if (milliseconds > (LATEST - now) / AE_NS_PER_MS)
        return LATEST;
    return now + milliseconds * AE_NS_PER_MS;
}

static void lowerBound(aeTimers *timers, uint32_t group, int64_t deadline)
{
    int64_t *tree = timers->tree;
    for (size_t node = timers->groups + group; node >= ROOT && deadline < tree[node]; node /= 2)
        tree[node] = deadline;
}

static inline void arm(aeTimers *timers, uint32_t slot, int64_t deadline)
{
    timers->slots[slot].deadline = deadline;
    lowerBound(timers, slot / GROUP_SIZE, deadline);
}

/* Makes the bound of the group that seems to be the next exact. */
static void reviewNextGroup(aeTimers *timers)
{
    int64_t *tree = timers->tree;
    uint32_t node = ROOT;
    while (node < timers->groups)
        node = 2 * node + (tree[2 * node + 1] < tree[2 * node]);

    uint32_t first = (node - timers->groups) * GROUP_SIZE;
    int64_t least = NEVER;
    for (uint32_t slot = first; slot < first + GROUP_SIZE; slot++) {
        if (stateOf(timers, slot) == ARMED && timers->slots[slot].deadline < least) {
            least = timers->slots[slot].deadline;
            timers->earliest = slot;
        }
    }
    for (tree[node] = least; node > ROOT; node /= 2)
        tree[node / 2] = tree[node] < tree[node ^ 1] ? tree[node] : tree[node ^ 1];
}

/* Unless that is NEVER, it leaves the timer's slot in `earliest`. Each deletion costs one review at
 * most. */
static int64_t earliestDeadline(aeTimers *timers)
{
    if (timers->occupied == 0)
        return NEVER;
    while (timers->tree[ROOT] != NEVER &&
           (stateOf(timers, timers->earliest) != ARMED ||
            timers->slots[timers->earliest].deadline != timers->tree[ROOT]))
        reviewNextGroup(timers);
    return timers->tree[ROOT];
}

/* After a failure, some arrays are larger than they need be. */
static int growArrays(aeTimers *timers, size_t groups)
{
    aeTimer *slots = realloc(timers->slots, groups * GROUP_SIZE * sizeof *slots);
    if (!slots)
        return AE_ERR;
    timers->slots = slots;
    uint32_t *tags = realloc(timers->tags, groups * GROUP_SIZE * sizeof *tags);
    if (!tags)
        return AE_ERR;
    timers->tags = tags;
    int64_t *tree = realloc(timers->tree, 2 * groups * sizeof *tree);
    if (!tree)
        return AE_ERR;
    timers->tree = tree;
    return AE_OK;
}

static int grow(aeTimers *timers)
{
    uint32_t before = timers->groups;
    uint32_t groups = before ? 2 * before : 1;
    if (groups > GROUPS_MAX) {
        errno = ENOMEM;
        return AE_ERR;
    }
    if (growArrays(timers, groups) == AE_ERR)
        return AE_ERR;
    timers->groups = groups;
    for (uint32_t slot = before * GROUP_SIZE; slot < capacityOf(timers); slot++)
        timers->tags[slot] = VACANT;

    int64_t *tree = timers->tree;
    for (uint32_t group = 0; group < groups; group++)
        tree[groups + group] = group < before ? tree[before + group] : NEVER;
    for (size_t node = groups - 1; node >= ROOT; node--)
        tree[node] = tree[2 * node] < tree[2 * node + 1] ? tree[2 * node] : tree[2 * node + 1];
    return AE_OK;
}

static uint32_t vacantSlotsOf(const aeTimers *timers, uint32_t group)
{
    uint32_t vacant = 0;
    for (uint32_t i = GROUP_SIZE; i-- > 0;)
        vacant = 2 * vacant + (stateOf(timers, group * GROUP_SIZE + i) == VACANT);
    return vacant;
}

/* While memory lasts, a quarter of the slots stays vacant, so that the search is short on average.
 * Inlined, this would make every start of a timer save more registers. */
__attribute__((noinline)) static int offerNextGroup(aeTimers *timers)
{
    if (timers->occupied >= capacityOf(timers) / 4 * 3 && grow(timers) == AE_ERR &&
        timers->occupied == capacityOf(timers))
        return AE_ERR;
    while (!timers->offered) {
        timers->cursor = (timers->cursor + 1) & (timers->groups - 1);
        timers->offered = vacantSlotsOf(timers, timers->cursor);
    }
    return AE_OK;
}

long long aeTimersAdd(aeTimers *timers, long long milliseconds, aeTimeProc *proc, void *data,
                      aeEventFinalizerProc *finalizer)
{
    if (!proc) {
        errno = EINVAL;
        return AE_ERR;
    }
    if (!timers->offered && offerNextGroup(timers) == AE_ERR)
        return AE_ERR;
    uint32_t slot = timers->cursor * GROUP_SIZE + (uint32_t)__builtin_ctz(timers->offered);
    uint32_t generation = generationOf(timers, slot) + 1;
    timers->offered &= timers->offered - 1;
    timers->occupied++;
    timers->tags[slot] = generation << GENERATION_SHIFT | (finalizer ? HAS_FINALIZER : 0) | ARMED;
    aeTimer *timer = &timers->slots[slot];
    timer->proc = proc;
    timer->finalizer = finalizer;
    timer->data = data;
    arm(timers, slot, deadlineAfter(timers, milliseconds));
    return (long long)generation << SLOT_BITS | slot;
}

/* A slot that has had all its ids is never used again. */
static void vacate(aeTimers *timers, uint32_t slot)
{
    if (generationOf(timers, slot) == LAST_GENERATION) {
        setState(timers, slot, SPENT);
    } else {
        setState(timers, slot, VACANT);
        timers->occupied--;
    }
}

static inline void end(aeTimers *timers, uint32_t slot)
{
    if (timers->tags[slot] & HAS_FINALIZER) {
        setState(timers, slot, SPENT);
        timers->slots[slot].nextEnded = timers->ended;
        timers->ended = slot + 1;
    } else {
        vacate(timers, slot);
    }
}

int aeTimersRemove(aeTimers *timers, long long id)
{
    uint32_t slot = (uint32_t)id;
    if (slot >= capacityOf(timers) || idOf(timers, slot) != id)
        return AE_ERR;
    if (stateOf(timers, slot) == ARMED)
        end(timers, slot);
    else if (stateOf(timers, slot) == RUNNING)
        setState(timers, slot, SPENT);
    else
        return AE_ERR;
    return AE_OK;
}

int aeTimersTimeout(aeTimers *timers)
{
    if (timers->ended)
        return 0;
    int64_t deadline = earliestDeadline(timers);
    if (deadline == NEVER)
        return -1;
    int64_t remaining = deadline - aeClockNow(&timers->clock);
    if (remaining <= 0)
        return 0;
    int64_t milliseconds = (remaining - 1) / AE_NS_PER_MS + 1;
    return milliseconds < INT_MAX ? (int)milliseconds : INT_MAX;
}

/* A callback can move the arrays, so no pointer into them is kept across one. */
static void fire(aeTimers *timers, aeEventLoop *loop, uint32_t slot)
{
    setState(timers, slot, RUNNING);
    int delay = timers->slots[slot].proc(loop, idOf(timers, slot), timers->slots[slot].data);

    if (delay == AE_NOMORE || stateOf(timers, slot) == SPENT) {
        end(timers, slot);
    } else {
        setState(timers, slot, ARMED);
        arm(timers, slot, deadlineAfter(timers, delay));
    }
}

static void runFinalizers(aeTimers *timers, aeEventLoop *loop)
{
    while (timers->ended) {
        uint32_t slot = timers->ended - 1;
        const aeTimer timer = timers->slots[slot];
        timers->ended = timer.nextEnded;
        vacate(timers, slot);
        timer.finalizer(loop, timer.data);
    }
}

int aeTimersRun(aeTimers *timers, aeEventLoop *loop)
{
    int handled = 0;
    if (earliestDeadline(timers) != NEVER) {
        int64_t start = aeClockNow(&timers->clock);
        for (; earliestDeadline(timers) <= start; handled++)
            fire(timers, loop, timers->earliest);
    }
    runFinalizers(timers, loop);
    return handled;
}

void aeTimersRelease(aeTimers *timers, aeEventLoop *loop)
{
    /* Finalizers may create and delete timers, so look again after each. */
    runFinalizers(timers, loop);
    while (earliestDeadline(timers) != NEVER) {
        end(timers, timers->earliest);
        runFinalizers(timers, loop);
    }
    free(timers->slots);
    free(timers->tags);
    free(timers->tree);
}
