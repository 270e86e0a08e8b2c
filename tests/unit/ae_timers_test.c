/* Time events, on the real clock. */
#include "ae_fixture.h"

#include <limits.h>

#include "ae/clock.h"

static void note_finalizer(aeEventLoop *loop, void *data)
{
    AE_NOTUSED(data);
    CHECK(loop == the_loop);
    note('f');
}

static int note_letter(aeEventLoop *loop, long long id, void *data)
{
    note(*(char *)data);
    return AE_NOMORE;
}

static int repeat_at_once(aeEventLoop *loop, long long id, void *data)
{
    note('t');
    return 0;
}

static void timer_fires_once_and_is_then_finalized(void)
{
    long long id = start_timer(1, note_timer, NULL, note_finalizer);
    CHECK_EQ(blocking_turn(), 1);
    CHECK_EQ(turn(), 0);
    CHECK_STR(trace, "tf");
    CHECK_EQ(aeDeleteTimeEvent(the_loop, id), AE_ERR);
}

static int check_arguments(aeEventLoop *loop, long long id, void *data)
{
    CHECK(loop == the_loop);
    CHECK_EQ(id, *(long long *)data);
    return AE_NOMORE;
}

static void handler_gets_loop_id_and_data(void)
{
    start_timer(NEVER_MS, note_timer, NULL, NULL);
    long long id = start_timer(0, check_arguments, &id, NULL);
    CHECK_EQ(turn(), 1);
}

static void ids_are_never_reused(void)
{
    long long first = start_timer(0, note_timer, NULL, NULL);
    CHECK_EQ(aeDeleteTimeEvent(the_loop, first), AE_OK);
    CHECK(start_timer(0, note_timer, NULL, NULL) > first);
    CHECK_EQ(aeDeleteTimeEvent(the_loop, first), AE_ERR);
    CHECK_EQ(turn(), 1);
}

static void deleting_an_unknown_id_fails(void)
{
    CHECK_EQ(aeDeleteTimeEvent(the_loop, 0), AE_ERR);
    long long id = start_timer(0, note_timer, NULL, NULL);
    CHECK_EQ(aeDeleteTimeEvent(the_loop, AE_ERR), AE_ERR);
    CHECK_EQ(aeDeleteTimeEvent(the_loop, AE_DELETED_EVENT_ID), AE_ERR);
    CHECK_EQ(aeDeleteTimeEvent(the_loop, id + 1), AE_ERR);
}

static void timer_needs_a_handler(void)
{
    CHECK_FAILS(aeCreateTimeEvent(the_loop, 0, NULL, NULL, NULL), EINVAL);
}

static int check_not_early(aeEventLoop *loop, long long id, void *data)
{
    int64_t *due = data;
    CHECK(now() >= *due);
    *due = now() + 2 * MS;
    return 2;
}

static void timer_never_fires_early_in_a_busy_loop(void)
{
    int64_t due = now() + 3 * MS;
    start_timer(3, check_not_early, &due, NULL);
    for (int fired = 0; fired < 10;)
        fired += turn();
}

/* A timeout that is rounded down would end some of these turns empty. */
static void one_sleep_reaches_the_deadline(void)
{
    int64_t due = 0;
    start_timer(2, check_not_early, &due, NULL);
    for (int i = 0; i < 10; i++)
        CHECK_EQ(blocking_turn(), 1);
}

static void timers_of_equal_delay_fire_in_order_of_creation(void)
{
    char letters[] = "abcdefghijklmnopqrstuvwxyz";
    for (char *letter = letters; *letter; letter++)
        start_timer(0, note_letter, letter, NULL);
    CHECK_EQ(turn(), strlen(letters));
    CHECK_STR(trace, letters);
}

static int check_turn_has_come(aeEventLoop *loop, long long id, void *data)
{
    static const int64_t *previous;
    const int64_t *due = data;
    CHECK(now() >= *due);
    CHECK(previous == NULL || due == previous + 1);
    previous = due;
    return AE_NOMORE;
}

/* These share readings of the clock. */
static void crowd_of_long_timers_fires_in_order_and_not_early(void)
{
    enum { CROWD = 5000 };
    static int64_t due[CROWD];
    for (int i = 0; i < CROWD; i++) {
        due[i] = now() + 1000 * MS;
        start_timer(1000, check_turn_has_come, &due[i], NULL);
    }
    for (int fired = 0; fired < CROWD;)
        fired += fired > 0 ? turn() : blocking_turn();
}

static void upper_bound_is_never_past_and_never_far(void)
{
    aeClock clock = {0};
    int64_t previous = 0;
    for (int i = 0; i < 200000; i++) {
        int64_t before = now();
        int64_t bound = aeClockUpperBound(&clock);
        CHECK(bound >= before && bound > previous && bound < now() + MS / 10);
        previous = bound;
        if (i % 10000 == 0)
            nanosleep(&(struct timespec){.tv_nsec = MS / 5}, NULL);
    }
}

static void no_reading_is_shared_unless_the_clock_is_made_from_the_counter(void)
{
    aeClock clock = {.source = AE_SOURCE_OTHER};
    for (int i = 0; i < 1000; i++) {
        int64_t before = now();
        aeClockUpperBound(&clock);
        CHECK(clock.lastInstant >= before);
    }
}

static void negative_delay_counts_as_zero(void)
{
    start_timer(LLONG_MIN, note_timer, NULL, NULL);
    CHECK_EQ(turn(), 1);
}

static void huge_delay_does_not_wrap_around(void)
{
    start_timer(LLONG_MAX, note_timer, NULL, NULL);
    watch(ready_socket(), AE_READABLE, note_read, NULL);
    CHECK_EQ(blocking_turn(), 1);
    CHECK_STR(trace, "r");
}

static void zero_delay_repeats_once_a_pass(void)
{
    start_timer(0, repeat_at_once, NULL, NULL);
    for (int i = 0; i < 50; i++)
        CHECK_EQ(turn(), 1);
}

static int start_many(aeEventLoop *loop, long long id, void *data)
{
    for (int i = 0; i < 32; i++)
        start_timer(0, note_timer, NULL, NULL);
    return NEVER_MS;
}

static void timers_made_during_a_pass_wait_for_the_next(void)
{
    long long id = start_timer(0, start_many, NULL, NULL);
    CHECK_EQ(turn(), 1);
    CHECK_EQ(turn(), 32);
    CHECK_EQ(aeDeleteTimeEvent(the_loop, id), AE_OK);
}

/* Deletes the timer whose id is in `data`, and asks to run again. */
static int delete_timer(aeEventLoop *loop, long long id, void *data)
{
    CHECK_EQ(aeDeleteTimeEvent(loop, *(long long *)data), AE_OK);
    CHECK_EQ(aeDeleteTimeEvent(loop, *(long long *)data), AE_ERR);
    note('d');
    return 0;
}

static void timer_can_delete_itself(void)
{
    long long id = start_timer(0, delete_timer, &id, note_finalizer);
    CHECK_EQ(turn(), 1);
    CHECK_EQ(turn(), 0);
    CHECK_STR(trace, "df");
}

static int delete_itself_twice_over(aeEventLoop *loop, long long id, void *data)
{
    delete_timer(loop, id, &id);
    return AE_NOMORE;
}

static void timer_that_deletes_itself_and_ends_is_finalized_once(void)
{
    start_timer(0, delete_itself_twice_over, NULL, note_finalizer);
    CHECK_EQ(turn(), 1);
    delete_the_loop();
    CHECK_STR(trace, "df");
}

static void timer_can_delete_another_that_is_due(void)
{
    long long victim;
    start_timer(0, delete_timer, &victim, NULL);
    victim = start_timer(0, note_timer, NULL, note_finalizer);
    CHECK_EQ(turn(), 1);
    CHECK_STR(trace, "df");
}

static void finalizer_runs_in_the_next_pass_without_a_wait(void)
{
    start_timer(NEVER_MS, note_timer, NULL, NULL);
    aeDeleteTimeEvent(the_loop, start_timer(NEVER_MS, note_timer, NULL, note_finalizer));
    CHECK_STR(trace, "");
    CHECK_EQ(blocking_turn(), 0);
    CHECK_STR(trace, "f");
}

static void loop_goes_on_when_every_timer_is_deleted(void)
{
    long long first = start_timer(0, note_timer, NULL, NULL);
    long long second = start_timer(NEVER_MS, note_timer, NULL, NULL);
    CHECK_EQ(aeDeleteTimeEvent(the_loop, first), AE_OK);
    CHECK_EQ(aeDeleteTimeEvent(the_loop, second), AE_OK);
    watch(ready_socket(), AE_READABLE, note_read, NULL);
    CHECK_EQ(blocking_turn(), 1);
    CHECK_STR(trace, "r");
}

static void start_successor(aeEventLoop *loop, void *data)
{
    note('s');
    start_timer(0, note_timer, NULL, note_finalizer);
}

static void finalizer_can_start_a_timer(void)
{
    start_timer(0, note_timer, NULL, start_successor);
    CHECK_EQ(turn(), 1);
    CHECK_EQ(turn(), 1);
    CHECK_STR(trace, "tstf");
}

static void deleting_the_loop_finalizes_every_timer(void)
{
    start_timer(0, note_timer, NULL, start_successor);
    aeDeleteTimeEvent(the_loop, start_timer(0, note_timer, NULL, note_finalizer));
    delete_the_loop();
    CHECK_STR(trace, "fsf");
}

static int run_inner_turn(aeEventLoop *loop, long long id, void *data)
{
    note('(');
    start_timer(0, delete_timer, &id, NULL);
    CHECK_EQ(turn(), 1);
    note(')');
    return 0;
}

static void running_timer_outlives_its_deletion_in_an_inner_turn(void)
{
    start_timer(0, run_inner_turn, NULL, note_finalizer);
    CHECK_EQ(turn(), 1);
    CHECK_STR(trace, "(d)f");
}

int main(void)
{
    RUN_WITH_LOOP(timer_fires_once_and_is_then_finalized);
    RUN_WITH_LOOP(handler_gets_loop_id_and_data);
    RUN_WITH_LOOP(ids_are_never_reused);
    RUN_WITH_LOOP(deleting_an_unknown_id_fails);
    RUN_WITH_LOOP(timer_needs_a_handler);
    RUN_WITH_LOOP(timer_never_fires_early_in_a_busy_loop);
    RUN_WITH_LOOP(one_sleep_reaches_the_deadline);
    RUN_WITH_LOOP(timers_of_equal_delay_fire_in_order_of_creation);
    RUN_WITH_LOOP(crowd_of_long_timers_fires_in_order_and_not_early);
    RUN(upper_bound_is_never_past_and_never_far);
    RUN(no_reading_is_shared_unless_the_clock_is_made_from_the_counter);
    RUN_WITH_LOOP(negative_delay_counts_as_zero);
    RUN_WITH_LOOP(huge_delay_does_not_wrap_around);
    RUN_WITH_LOOP(zero_delay_repeats_once_a_pass);
    RUN_WITH_LOOP(timers_made_during_a_pass_wait_for_the_next);
    RUN_WITH_LOOP(timer_can_delete_itself);
    RUN_WITH_LOOP(timer_that_deletes_itself_and_ends_is_finalized_once);
    RUN_WITH_LOOP(timer_can_delete_another_that_is_due);
    RUN_WITH_LOOP(finalizer_runs_in_the_next_pass_without_a_wait);
    RUN_WITH_LOOP(loop_goes_on_when_every_timer_is_deleted);
    RUN_WITH_LOOP(finalizer_can_start_a_timer);
    RUN_WITH_LOOP(deleting_the_loop_finalizes_every_timer);
    RUN_WITH_LOOP(running_timer_outlives_its_deletion_in_an_inner_turn);
    return unit_status();
}
