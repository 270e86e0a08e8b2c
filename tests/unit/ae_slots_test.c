/* The timers' storage at its limits: without memory, and out of ids. */
#include "faulty_memory.h"
#include "unit.h"

#include "util/timer.h"

enum { HOUR_MS = 3600000 };

static int count_call(aeEventLoop *loop, long long id, void *calls)
{
    ++*(int *)calls;
    return AE_NOMORE;
}

static void failure_to_grow_loses_no_timer(void)
{
    for (int successes = 0; successes < 3; successes++) {
        aeTimers timers = {0};
        int calls = 0;

        CHECK(aeTimersAdd(&timers, 0, count_call, &calls, NULL) >= 0);
        for (int added = 1; added <= GROUP_SIZE; added++) {
            heap_state.successes = successes;
            heap_state.failures = 1;
            CHECK_EQ(aeTimersAdd(&timers, 0, count_call, &calls, NULL) >= 0, added < GROUP_SIZE);
        }
        CHECK_EQ(errno, ENOMEM);
        CHECK(aeTimersAdd(&timers, 0, count_call, &calls, NULL) >= 0);
        CHECK_EQ(aeTimersRun(&timers, NULL), GROUP_SIZE + 1);
        CHECK_EQ(calls, GROUP_SIZE + 1);
        aeTimersRelease(&timers, NULL);
        CHECK_EQ(heap_state.blocks, 0);
    }
}

static void restarts_take_no_more_memory_and_old_ids_stay_dead(void)
{
    aeTimers timers = {0};
    const long long first = aeTimersAdd(&timers, HOUR_MS, count_call, NULL, NULL);
    long long id = first;

    for (int i = 0; i < 10 * GROUP_SIZE; i++) {
        CHECK_EQ(aeTimersRemove(&timers, id), AE_OK);
        id = aeTimersAdd(&timers, HOUR_MS, count_call, NULL, NULL);
        CHECK_EQ(aeTimersRemove(&timers, first), AE_ERR);
    }
    CHECK_EQ(timers.groups, 1);
    aeTimersRelease(&timers, NULL);
}

static void slots_that_run_out_of_ids_are_replaced(void)
{
    aeTimers timers = {0};
    long long ids[4 * GROUP_SIZE];

    aeTimersRemove(&timers, aeTimersAdd(&timers, HOUR_MS, count_call, NULL, NULL));
    for (int slot = 0; slot < GROUP_SIZE; slot++)
        timers.tags[slot] = (LAST_GENERATION - 1) << GENERATION_SHIFT;
    for (int i = 0; i < 4 * GROUP_SIZE; i++) {
        ids[i] = aeTimersAdd(&timers, HOUR_MS, count_call, NULL, NULL);
        CHECK(ids[i] >= 0);
        CHECK((uint32_t)ids[i] >= GROUP_SIZE || ids[i] >> SLOT_BITS == LAST_GENERATION);
        for (int earlier = 0; earlier < i; earlier++)
            CHECK(ids[earlier] != ids[i]);
        CHECK_EQ(aeTimersRemove(&timers, ids[i]), AE_OK);
    }
    aeTimersRelease(&timers, NULL);
}

static int fired;

static void count_fire(struct timer *timer)
{
    fired++;
}

static void timer_that_ae_has_no_room_for_fires_unless_it_is_stopped(void)
{
    struct timers timers = {.ae = aeCreateEventLoop(0)};
    struct timer kept;
    struct timer stopped;

    heap_state.failures = INT_MAX;
    timer_init(&kept, &timers, count_fire);
    timer_init(&stopped, &timers, count_fire);
    timer_start(&stopped, 0);
    timer_start(&kept, MILLISECOND);
    timer_stop(&stopped);
    CHECK(timers.unregistered == &kept);
    const usec due = kept.due;
    while (timers.unregistered != NULL)
        timers_run_unregistered(&timers);
    CHECK_EQ(fired, 1);
    CHECK(clock_now() >= due);
    aeDeleteEventLoop(timers.ae);
}

int main(void)
{
    RUN(failure_to_grow_loses_no_timer);
    RUN(restarts_take_no_more_memory_and_old_ids_stay_dead);
    RUN(slots_that_run_out_of_ids_are_replaced);
    RUN(timer_that_ae_has_no_room_for_fires_unless_it_is_stopped);
    return unit_status();
}
