/* The turn as a whole: flags, hooks, stopping, signals and threads; and aeWait. */
#include "ae_fixture.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>

#define HOOKS (AE_CALL_BEFORE_SLEEP | AE_CALL_AFTER_SLEEP)

static void note_before_sleep(aeEventLoop *loop)
{
    note('b');
}

static void note_after_sleep(aeEventLoop *loop)
{
    note('a');
}

/* Sets both hooks, and makes a descriptor and a timer ready. */
static void set_up_everything(void)
{
    aeSetBeforeSleepProc(the_loop, note_before_sleep);
    aeSetAfterSleepProc(the_loop, note_after_sleep);
    start_timer(0, note_timer, NULL, NULL);
    watch(ready_socket(), AE_READABLE, note_read, NULL);
}

static void expect_turn_with(int flags, int handled, const char *expected_trace)
{
    set_up_everything();
    CHECK_EQ(aeProcessEvents(the_loop, flags), handled);
    CHECK_STR(trace, expected_trace);
}

static void turn_runs_hooks_then_files_then_timers(void)
{
    expect_turn_with(AE_ALL_EVENTS | HOOKS, 2, "bart");
}

static void hooks_run_only_when_asked(void)
{
    expect_turn_with(AE_ALL_EVENTS, 2, "rt");
}

static void file_events_flag_leaves_timers_alone(void)
{
    expect_turn_with(AE_FILE_EVENTS | AE_CALL_AFTER_SLEEP, 1, "ar");
}

static void time_events_flag_leaves_descriptors_alone(void)
{
    expect_turn_with(AE_TIME_EVENTS | AE_CALL_BEFORE_SLEEP, 1, "bt");
}

static void turn_without_a_kind_of_event_does_nothing(void)
{
    expect_turn_with(HOOKS, 0, "");
}

static void ready_descriptor_does_not_cut_a_wait_for_timers_short(void)
{
    watch(ready_socket(), AE_READABLE, note_read, NULL);
    start_timer(5, note_timer, NULL, NULL);
    CHECK_EQ(aeProcessEvents(the_loop, AE_TIME_EVENTS), 1);
}

static void wait_for_files_returns_when_there_are_none(void)
{
    CHECK_EQ(aeProcessEvents(the_loop, AE_FILE_EVENTS), 0);
}

static void start_a_timer(aeEventLoop *loop)
{
    start_timer(1, note_timer, NULL, NULL);
}

static void timer_made_before_sleep_bounds_that_sleep(void)
{
    aeSetBeforeSleepProc(the_loop, start_a_timer);
    CHECK_EQ(aeProcessEvents(the_loop, AE_ALL_EVENTS | HOOKS), 1);
}

static void forbid_waiting(aeEventLoop *loop)
{
    aeSetDontWait(loop, 1);
}

static void dont_wait_holds_from_the_hook_until_cleared(void)
{
    aeSetBeforeSleepProc(the_loop, forbid_waiting);
    CHECK_EQ(aeProcessEvents(the_loop, AE_ALL_EVENTS | HOOKS), 0);
    CHECK_EQ(blocking_turn(), 0);
    aeSetDontWait(the_loop, 0);
    start_timer(5, note_timer, NULL, NULL);
    CHECK_EQ(blocking_turn(), 1);
}

static void stop_from_handler(aeEventLoop *loop, int fd, void *data, int mask)
{
    aeStop(loop);
}

static void main_finishes_the_turn_and_can_run_again(void)
{
    set_up_everything();
    watch(ready_socket(), AE_READABLE, stop_from_handler, NULL);
    aeMain(the_loop);
    aeMain(the_loop);
    CHECK_STR(trace, "bartbar");
}

static void stop_before_sleep_skips_the_sleep(void)
{
    aeSetBeforeSleepProc(the_loop, aeStop);
    aeSetAfterSleepProc(the_loop, note_after_sleep);
    aeMain(the_loop);
    CHECK_STR(trace, "a");
}

static void stop_outside_main_has_no_effect(void)
{
    aeStop(the_loop);
    start_timer(5, note_timer, NULL, NULL);
    CHECK_EQ(blocking_turn(), 1);
}

static void run_inner_turn(aeEventLoop *loop, int fd, void *data, int mask)
{
    char byte;
    CHECK_EQ(recv(fd, &byte, 1, MSG_DONTWAIT), 1);
    note('(');
    turn();
    note(')');
}

static void inner_turn_does_not_leave_events_to_fire_twice(void)
{
    watch(ready_socket(), AE_READABLE, run_inner_turn, NULL);
    watch(ready_socket(), AE_READABLE, run_inner_turn, NULL);
    CHECK_EQ(turn(), 1);
    CHECK_EQ(turn(), 0);
    CHECK_STR(trace, "(())");
}

static void ignore_signal(int number)
{
}

/* Signals again and again, since only one that arrives during the wait interrupts it. */
static void *keep_signalling(void *thread)
{
    while (pthread_kill(*(pthread_t *)thread, SIGUSR1) == 0)
        nanosleep(&(struct timespec){.tv_nsec = MS}, NULL);
    return NULL;
}

static void interrupt_every_wait(void)
{
    static pthread_t self;
    self = pthread_self();
    CHECK_EQ(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL), 0);
    pthread_t signaller;
    CHECK_EQ(pthread_create(&signaller, NULL, keep_signalling, &self), 0);
    pthread_detach(signaller);
}

static void signal_makes_an_empty_turn(void)
{
    struct pair pair = quiet_pair();
    watch(pair.near, AE_READABLE, note_read, NULL);
    CHECK_EQ(write(pair.far, "x", 1), 1);
    CHECK_EQ(turn(), 1);
    char byte;
    CHECK_EQ(read(pair.near, &byte, 1), 1);

    interrupt_every_wait();
    CHECK_EQ(blocking_turn(), 0);
    CHECK_EQ(write(pair.far, "x", 1), 1);
    CHECK_EQ(blocking_turn(), 1);
}

static int lowest_free_descriptor(void)
{
    int fd = open("/dev/null", O_RDONLY);
    CHECK(fd >= 0);
    close(fd);
    return fd;
}

/* Replaces the loop and returns the descriptor that the new one opened. */
static int descriptor_of_new_loop(void)
{
    delete_the_loop();
    int fd = lowest_free_descriptor();
    the_loop = aeCreateEventLoop(0);
    CHECK(the_loop != NULL);
    if (lowest_free_descriptor() == fd)
        SKIP("%s opens no descriptor", aeGetApiName());
    return fd;
}

static void own_descriptor_is_close_on_exec(void)
{
    CHECK_EQ(fcntl(descriptor_of_new_loop(), F_GETFD), FD_CLOEXEC);
}

static void deleting_the_loop_closes_only_its_own_descriptor(void)
{
    int own = descriptor_of_new_loop();
    int other = ready_socket();
    watch(other, AE_READABLE, note_read, NULL);
    delete_the_loop();
    CHECK(fcntl(own, F_GETFD) < 0);
    CHECK(fcntl(other, F_GETFD) >= 0);
}

static void main_returns_when_the_loop_cannot_poll(void)
{
    close(descriptor_of_new_loop());
    CHECK_FAILS(turn(), EBADF);
    aeMain(the_loop);
}

static void negative_set_size_is_refused(void)
{
    CHECK(aeCreateEventLoop(-1) == NULL);
    CHECK_EQ(errno, EINVAL);
}

struct player {
    int fd;
    int strokes_left;
};

static void return_ball(aeEventLoop *loop, int fd, void *data, int mask)
{
    struct player *player = data;
    char ball;
    CHECK_EQ(recv(fd, &ball, 1, MSG_DONTWAIT), 1);
    CHECK_EQ(write(fd, &ball, 1), 1);
    if (--player->strokes_left == 0)
        aeStop(loop);
}

static void *play(void *data)
{
    struct player *player = data;
    aeEventLoop *loop = aeCreateEventLoop(1);
    CHECK(loop != NULL);
    CHECK_EQ(aeCreateFileEvent(loop, player->fd, AE_READABLE, return_ball, player), AE_OK);
    aeMain(loop);
    aeDeleteEventLoop(loop);
    return NULL;
}

static void threads_run_loops_side_by_side(void)
{
    enum { PLAYERS = 4, STROKES = 200 };
    struct player players[PLAYERS];
    pthread_t threads[PLAYERS];
    for (int i = 0; i < PLAYERS; i += 2) {
        struct pair pair = quiet_pair();
        CHECK_EQ(write(pair.far, "o", 1), 1);
        players[i] = (struct player){pair.near, STROKES};
        players[i + 1] = (struct player){pair.far, STROKES};
    }
    for (int i = 0; i < PLAYERS; i++)
        CHECK_EQ(pthread_create(&threads[i], NULL, play, &players[i]), 0);
    for (int i = 0; i < PLAYERS; i++) {
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
        CHECK_EQ(players[i].strokes_left, 0);
    }
}

static void wait_returns_the_ready_directions_asked_for(void)
{
    const int both = AE_READABLE | AE_WRITABLE;
    CHECK_EQ(aeWait(quiet_pair().near, both, -1), AE_WRITABLE);
    CHECK_EQ(aeWait(ready_socket(), AE_READABLE, 0), AE_READABLE);
    CHECK_EQ(aeWait(ready_socket(), both, LLONG_MAX), both);
}

static void wait_times_out_no_sooner_than_asked(void)
{
    int64_t start = now();
    CHECK_EQ(aeWait(quiet_pair().near, AE_READABLE, 5), AE_NONE);
    CHECK(now() - start >= 5 * MS);
}

static void wait_reports_hang_up_as_ready(void)
{
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    close(ends[1]);
    CHECK_EQ(aeWait(ends[0], AE_READABLE, -1), AE_READABLE);
}

static void wait_fails_on_a_bad_descriptor(void)
{
    CHECK_FAILS(aeWait(-1, AE_READABLE, 0), EBADF);
    CHECK_FAILS(aeWait(lowest_free_descriptor(), AE_READABLE, 0), EBADF);
}

static void wait_fails_on_a_signal(void)
{
    int fd = quiet_pair().near;
    interrupt_every_wait();
    CHECK_FAILS(aeWait(fd, AE_READABLE, -1), EINTR);
}

int main(void)
{
    RUN_WITH_LOOP(turn_runs_hooks_then_files_then_timers);
    RUN_WITH_LOOP(hooks_run_only_when_asked);
    RUN_WITH_LOOP(file_events_flag_leaves_timers_alone);
    RUN_WITH_LOOP(time_events_flag_leaves_descriptors_alone);
    RUN_WITH_LOOP(turn_without_a_kind_of_event_does_nothing);
    RUN_WITH_LOOP(ready_descriptor_does_not_cut_a_wait_for_timers_short);
    RUN_WITH_LOOP(wait_for_files_returns_when_there_are_none);
    RUN_WITH_LOOP(timer_made_before_sleep_bounds_that_sleep);
    RUN_WITH_LOOP(dont_wait_holds_from_the_hook_until_cleared);
    RUN_WITH_LOOP(main_finishes_the_turn_and_can_run_again);
    RUN_WITH_LOOP(stop_before_sleep_skips_the_sleep);
    RUN_WITH_LOOP(stop_outside_main_has_no_effect);
    RUN_WITH_LOOP(inner_turn_does_not_leave_events_to_fire_twice);
    RUN_WITH_LOOP(signal_makes_an_empty_turn);
    RUN_WITH_LOOP(own_descriptor_is_close_on_exec);
    RUN_WITH_LOOP(deleting_the_loop_closes_only_its_own_descriptor);
    RUN_WITH_LOOP(main_returns_when_the_loop_cannot_poll);
    RUN_WITH_LOOP(negative_set_size_is_refused);
    RUN_WITH_LOOP(threads_run_loops_side_by_side);
    RUN_WITH_LOOP(wait_returns_the_ready_directions_asked_for);
    RUN_WITH_LOOP(wait_times_out_no_sooner_than_asked);
    RUN_WITH_LOOP(wait_reports_hang_up_as_ready);
    RUN_WITH_LOOP(wait_fails_on_a_bad_descriptor);
    RUN_WITH_LOOP(wait_fails_on_a_signal);
    return unit_status();
}
