/* What the loop asks of the kernel, whichever the back end. */
#include "ae_fixture.h"
#include "fake_backend.h"
#include "fake_clock.h"

#include <limits.h>

enum { FD = 5 };

static void expect_changes(int count)
{
    CHECK_EQ(kernel.changes, count);
    kernel.changes = 0;
}

static void watch_for_reading(void)
{
    kernel.ready[FD] = AE_DIRECTIONS;
    watch(FD, AE_READABLE, note_read, NULL);
    expect_changes(1);
}

static void first_and_last_direction_reach_the_kernel_at_once(void)
{
    watch_for_reading();
    aeDeleteFileEvent(the_loop, FD, AE_READABLE);
    expect_changes(1);
    turn();
    expect_changes(0);
}

static void changes_that_cancel_out_never_reach_the_kernel(void)
{
    watch_for_reading();
    watch(FD, AE_READABLE | AE_BARRIER, note_read, NULL);
    watch(FD, AE_WRITABLE, note_write, NULL);
    aeDeleteFileEvent(the_loop, FD, AE_WRITABLE);
    aeDeleteFileEvent(the_loop, FD, AE_WRITABLE);
    CHECK_EQ(turn(), 1);
    expect_changes(0);
}

static void swap_of_directions_is_one_call_before_the_poll(void)
{
    watch_for_reading();
    watch(FD, AE_WRITABLE, note_write, NULL);
    aeDeleteFileEvent(the_loop, FD, AE_READABLE);
    expect_changes(0);
    turn();
    turn();
    expect_changes(1);
    CHECK_STR(trace, "ww");
}

static void file_is_offered_to_the_kernel_only_once(void)
{
    kernel.answer = AE_WATCH_ALWAYS_READY;
    watch_for_reading();
    watch(FD, AE_WRITABLE, note_write, NULL);
    CHECK_EQ(turn(), 1);
    aeDeleteFileEvent(the_loop, FD, AE_DIRECTIONS);
    expect_changes(0);
}

static void one_shot_watch_is_renewed_once_with_the_latest_mask(void)
{
    kernel.is_one_shot = true;
    watch_for_reading();
    turn();
    watch(FD, AE_WRITABLE, note_write, NULL);
    turn();
    expect_changes(1);
    CHECK_STR(trace, "rrw");
}

static void refused_change_loses_no_event_and_is_tried_again(void)
{
    watch_for_reading();
    kernel.ready[FD] = AE_NONE;
    kernel.answer = AE_WATCH_FAILED;
    watch(FD, AE_WRITABLE, note_write, NULL);
    CHECK_EQ(turn(), 1);
    kernel.answer = AE_WATCH_DONE;
    CHECK_EQ(turn(), 0);
    CHECK_EQ(kernel.watched[FD], AE_DIRECTIONS);
}

static void sleep_lasts_until_the_nearest_timer_and_fits_an_int(void)
{
    blocking_turn();
    CHECK_EQ(kernel.sleep_ms, -1);
    start_timer(LLONG_MAX, note_timer, NULL, NULL);
    blocking_turn();
    CHECK_EQ(kernel.sleep_ms, INT_MAX);
    start_timer(7, note_timer, NULL, NULL);
    blocking_turn();
    CHECK_EQ(kernel.sleep_ms, 7);
}

int main(void)
{
    RUN_WITH_LOOP(first_and_last_direction_reach_the_kernel_at_once);
    RUN_WITH_LOOP(changes_that_cancel_out_never_reach_the_kernel);
    RUN_WITH_LOOP(swap_of_directions_is_one_call_before_the_poll);
    RUN_WITH_LOOP(file_is_offered_to_the_kernel_only_once);
    RUN_WITH_LOOP(one_shot_watch_is_renewed_once_with_the_latest_mask);
    RUN_WITH_LOOP(refused_change_loses_no_event_and_is_tried_again);
    RUN_WITH_LOOP(sleep_lasts_until_the_nearest_timer_and_fits_an_int);
    return unit_status();
}
