/* File events: registration, dispatch, and the table of descriptors. */
#include "ae_fixture.h"

#include <fcntl.h>
#include <limits.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/select.h>

#define BOTH (AE_READABLE | AE_WRITABLE)
#define CROWD 700 /* more than two polls report, and within reach of select */

static void note_mask(aeEventLoop *loop, int fd, void *data, int mask)
{
    note((char)('0' + mask));
}

static void count_call(aeEventLoop *loop, int fd, void *data, int mask)
{
    ++*(int *)data;
}

static void watch_both(int fd, int barrier)
{
    watch(fd, AE_READABLE, note_read, NULL);
    watch(fd, AE_WRITABLE | barrier, note_write, NULL);
}

static void expect_turn(int handled, const char *expected_trace)
{
    CHECK_EQ(turn(), handled);
    CHECK_STR(trace, expected_trace);
    memset(trace, 0, sizeof trace);
}

static void allow_descriptors(rlim_t count)
{
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = count;
    if (setrlimit(RLIMIT_NOFILE, &limit) < 0)
        SKIP("the hard limit on descriptors is too low");
}

static int copy_to(int fd, int number)
{
    CHECK_EQ(dup2(fd, number), number);
    return number;
}

static int open_null(void)
{
    int fd = open("/dev/null", O_RDWR);
    CHECK(fd >= 0);
    return fd;
}

static void readable_fires_until_drained(void)
{
    struct pair pair = quiet_pair();
    watch(pair.near, AE_READABLE, note_read, NULL);
    expect_turn(0, "");
    CHECK_EQ(write(pair.far, "x", 1), 1);
    expect_turn(1, "r");
    expect_turn(1, "r");
    char byte;
    CHECK_EQ(read(pair.near, &byte, 1), 1);
    expect_turn(0, "");
}

static void fill(int fd)
{
    static const char block[4096];
    CHECK_EQ(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
    while (write(fd, block, sizeof block) > 0)
        continue;
}

static void writable_fires_until_full(void)
{
    struct pair pair = quiet_pair();
    watch(pair.near, AE_WRITABLE, note_write, NULL);
    expect_turn(1, "w");
    fill(pair.near);
    expect_turn(0, "");
}

static void check_arguments(aeEventLoop *loop, int fd, void *data, int mask)
{
    CHECK(loop == the_loop);
    CHECK_EQ(fd, *(int *)data);
    CHECK_EQ(mask, AE_READABLE);
}

static void handler_gets_loop_descriptor_data_and_mask(void)
{
    int fd = ready_socket();
    watch(fd, AE_READABLE, check_arguments, &fd);
    CHECK_EQ(blocking_turn(), 1);
}

static void read_runs_before_write(void)
{
    watch_both(ready_socket(), AE_NONE);
    expect_turn(1, "rw");
}

static void barrier_runs_write_before_read(void)
{
    watch_both(ready_socket(), AE_BARRIER);
    expect_turn(1, "wr");
}

static void handler_of_both_directions_runs_once(void)
{
    int fd = ready_socket();
    watch(fd, BOTH, note_mask, NULL);
    expect_turn(1, "3");
    watch(fd, BOTH | AE_BARRIER, note_mask, NULL);
    expect_turn(1, "3");
}

static void masks_add_up_and_the_last_data_wins(void)
{
    int fd = ready_socket();
    int first;
    int second;
    watch(fd, AE_READABLE, note_read, &first);
    CHECK(aeGetFileClientData(the_loop, fd) == &first);
    watch(fd, AE_WRITABLE | AE_BARRIER, note_write, &second);
    CHECK_EQ(aeGetFileEvents(the_loop, fd), BOTH | AE_BARRIER);
    CHECK(aeGetFileClientData(the_loop, fd) == &second);
}

static void deleting_writable_takes_the_barrier(void)
{
    int fd = ready_socket();
    watch_both(fd, AE_BARRIER);
    aeDeleteFileEvent(the_loop, fd, AE_WRITABLE);
    CHECK_EQ(aeGetFileEvents(the_loop, fd), AE_READABLE);
    expect_turn(1, "r");
}

static void deleting_the_last_direction_forgets_everything(void)
{
    int fd = ready_socket();
    watch(fd, AE_READABLE | AE_BARRIER, note_read, &fd);
    aeDeleteFileEvent(the_loop, fd, AE_READABLE);
    CHECK_EQ(aeGetFileEvents(the_loop, fd), AE_NONE);
    CHECK(aeGetFileClientData(the_loop, fd) == NULL);
    expect_turn(0, "");
}

static void unknown_descriptors_have_no_events(void)
{
    const int numbers[] = {-1, 0, 15, 16, INT_MAX};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        aeDeleteFileEvent(the_loop, numbers[i], BOTH);
        CHECK_EQ(aeGetFileEvents(the_loop, numbers[i]), AE_NONE);
        CHECK(aeGetFileClientData(the_loop, numbers[i]) == NULL);
    }
}

static void bad_registration_fails_and_changes_nothing(void)
{
    int fd = ready_socket();
    CHECK_FAILS(aeCreateFileEvent(the_loop, fd, AE_READABLE, NULL, NULL), EINVAL);
    close(fd);
    CHECK_FAILS(aeCreateFileEvent(the_loop, fd, AE_READABLE, note_read, NULL), EBADF);
    CHECK_FAILS(aeCreateFileEvent(the_loop, -1, AE_READABLE, note_read, NULL), EBADF);
    CHECK_FAILS(aeCreateFileEvent(the_loop, INT_MAX, AE_READABLE, note_read, NULL), EBADF);
    CHECK_EQ(aeGetFileEvents(the_loop, fd), AE_NONE);
    CHECK_EQ(aeGetSetSize(the_loop), 16);
}

static void deleting_keeps_errno(void)
{
    int fd = ready_socket();
    watch(fd, AE_READABLE, note_read, NULL);
    close(fd);
    errno = EDOM;
    aeDeleteFileEvent(the_loop, fd, AE_READABLE);
    CHECK_EQ(errno, EDOM);
}

static void hang_up_wakes_both_handlers(void)
{
    struct pair pair = quiet_pair();
    fill(pair.near);
    watch_both(pair.near, AE_NONE);
    expect_turn(0, "");
    close(pair.far);
    expect_turn(1, "rw");
}

static void half_close_wakes_only_the_reader(void)
{
    struct pair pair = quiet_pair();
    fill(pair.near);
    watch_both(pair.near, AE_NONE);
    CHECK_EQ(shutdown(pair.far, SHUT_WR), 0);
    expect_turn(1, "r");
}

static void refused_connection_wakes_both_handlers(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int not_listening = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_EQ(bind(not_listening, (struct sockaddr *)&address, length), 0);
    CHECK_EQ(getsockname(not_listening, (struct sockaddr *)&address, &length), 0);

    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_EQ(fcntl(fd, F_SETFL, O_NONBLOCK), 0);
    if (connect(fd, (struct sockaddr *)&address, length) < 0 && errno == ECONNREFUSED)
        SKIP("this system refuses at once");
    watch_both(fd, AE_NONE);
    CHECK_EQ(blocking_turn(), 1);
    CHECK_STR(trace, "rw");
}

static void pipe_without_a_writer_is_readable(void)
{
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    watch(ends[0], AE_READABLE, note_mask, NULL);
    close(ends[1]);
    expect_turn(1, "1");
}

static void full_pipe_without_a_reader_is_writable(void)
{
    int ends[2];
    CHECK_EQ(pipe(ends), 0);
    fill(ends[1]);
    close(ends[0]);
    watch(ends[1], AE_WRITABLE, note_mask, NULL);
    expect_turn(1, "2");
}

/* If the kernel still reported anything, the turn would end early and empty. */
static void expect_sleep(void)
{
    start_timer(5, note_timer, NULL, NULL);
    CHECK_EQ(blocking_turn(), 1);
    CHECK_STR(trace, "t");
}

static void hung_up_descriptor_is_silent_once_deleted(void)
{
    struct pair pair = quiet_pair();
    watch_both(pair.near, AE_NONE);
    close(pair.far);
    expect_turn(1, "rw");
    aeDeleteFileEvent(the_loop, pair.near, BOTH);
    expect_sleep();
}

static void deleted_direction_no_longer_wakes_the_loop(void)
{
    int fd = quiet_pair().near;
    watch_both(fd, AE_NONE);
    expect_turn(1, "w");
    aeDeleteFileEvent(the_loop, fd, AE_WRITABLE);
    expect_sleep();
}

static void deletion_reaches_the_kernel_before_close(void)
{
    int fd = ready_socket();
    copy_to(fd, 100);
    watch_both(fd, AE_NONE);
    aeDeleteFileEvent(the_loop, fd, BOTH);
    close(fd);
    expect_sleep();
}

static void descriptor_closed_without_deletion_harms_no_other(void)
{
    int fd = ready_socket();
    int closed = quiet_pair().near;
    watch(closed, AE_READABLE, note_write, NULL);
    watch(fd, AE_READABLE, note_read, NULL);
    close(closed);
    CHECK(turn() >= 0);
    CHECK_EQ(turn(), 1);
}

/* Closing is the one way to make the kernel refuse a change, and select accepts even that. */
static void refused_change_wakes_the_handlers(void)
{
    if (strcmp(aeGetApiName(), "select") == 0)
        SKIP("select refuses no change");
    int fd = quiet_pair().near;
    watch_both(fd, AE_NONE);
    close(fd);
    expect_turn(1, "rw");
}

static void delete_writable(aeEventLoop *loop, int fd, void *data, int mask)
{
    note('d');
    aeDeleteFileEvent(loop, fd, AE_WRITABLE);
}

static void read_handler_can_cancel_the_write_handler(void)
{
    int fd = ready_socket();
    watch(fd, AE_READABLE, delete_writable, NULL);
    watch(fd, AE_WRITABLE, note_write, NULL);
    expect_turn(1, "d");
}

/* Gives the number in `data` to a new socket that has nothing to read. */
static void replace_descriptor(aeEventLoop *loop, int fd, void *data, int mask)
{
    int number = *(int *)data;
    note('x');
    aeDeleteFileEvent(loop, number, BOTH);
    watch_both(copy_to(quiet_pair().near, number), AE_NONE);
}

static void stale_event_does_not_reach_the_numbers_next_owner(void)
{
    int first = ready_socket();
    int second = ready_socket();
    watch(first, AE_READABLE, replace_descriptor, &second);
    watch(second, AE_READABLE, replace_descriptor, &first);
    expect_turn(1, "x");
}

static void stale_write_event_is_dropped_after_the_read_handler(void)
{
    int fd = ready_socket();
    watch(fd, AE_WRITABLE, note_write, NULL);
    watch(fd, AE_READABLE, replace_descriptor, &fd);
    expect_turn(1, "x");
    expect_turn(1, "w");
}

static void expect_always_ready(int fd)
{
    watch_both(fd, AE_NONE);
    CHECK_EQ(blocking_turn(), 1);
    expect_turn(1, "rwrw");
    aeDeleteFileEvent(the_loop, fd, AE_READABLE);
    expect_turn(1, "w");
    aeDeleteFileEvent(the_loop, fd, AE_WRITABLE);
    expect_sleep();
}

static void regular_file_is_always_ready(void)
{
    FILE *empty = tmpfile();
    CHECK(empty != NULL);
    expect_always_ready(fileno(empty));
    fclose(empty);
}

static void dev_null_is_always_ready(void)
{
    expect_always_ready(open_null());
}

static void dev_null_is_always_writable_alone(void)
{
    watch(open_null(), AE_WRITABLE, note_write, NULL);
    expect_turn(1, "w");
    expect_turn(1, "w");
}

static void socket_that_takes_a_files_number_is_not_always_ready(void)
{
    int fd = open_null();
    watch(fd, AE_READABLE, note_read, NULL);
    expect_turn(1, "r");
    aeDeleteFileEvent(the_loop, fd, AE_READABLE);
    watch(copy_to(quiet_pair().near, fd), AE_READABLE, note_read, NULL);
    expect_sleep();
}

static void expect_no_starvation(int crowd_fd, int loner_fd)
{
    static int calls[CROWD + 1];
    allow_descriptors(FD_SETSIZE);
    for (int i = 0; i < CROWD; i++)
        watch(dup(crowd_fd), BOTH, count_call, &calls[i]);
    watch(dup(loner_fd), BOTH, count_call, &calls[CROWD]);
    for (int i = 0; i < 12; i++)
        CHECK(turn() > 0);
    for (int i = 0; i <= CROWD; i++)
        CHECK(calls[i] > 0);
}

static void crowd_of_ready_sockets_starves_nobody(void)
{
    expect_no_starvation(ready_socket(), open_null());
}

static void crowd_of_files_starves_nobody(void)
{
    expect_no_starvation(open_null(), ready_socket());
}

static void watch_high_descriptor(aeEventLoop *loop, int fd, void *data, int mask)
{
    note('g');
    aeDeleteFileEvent(loop, fd, AE_READABLE);
    watch(copy_to(fd, 200), AE_READABLE, note_read, NULL);
}

static void table_grows_inside_a_handler(void)
{
    int fd = ready_socket();
    watch(fd, AE_READABLE, watch_high_descriptor, NULL);
    watch(fd, AE_WRITABLE, note_write, NULL);
    expect_turn(1, "gw");
    CHECK(aeGetSetSize(the_loop) > 200);
    aeDeleteFileEvent(the_loop, fd, AE_WRITABLE);
    expect_turn(1, "r");
}

static void resize_keeps_room_for_registered_descriptors(void)
{
    watch(copy_to(ready_socket(), 40), AE_READABLE, note_read, NULL);
    CHECK_EQ(aeResizeSetSize(the_loop, 5000), AE_OK);
    CHECK_FAILS(aeResizeSetSize(the_loop, 40), EBUSY);
    CHECK_FAILS(aeResizeSetSize(the_loop, -1), EINVAL);
    CHECK_EQ(aeGetSetSize(the_loop), 5000);
    CHECK_EQ(aeResizeSetSize(the_loop, 41), AE_OK);
    CHECK_EQ(aeGetSetSize(the_loop), 41);
    expect_turn(1, "r");
}

static void delete_all_and_shrink(aeEventLoop *loop, int fd, void *data, int mask)
{
    note('s');
    for (int number = 0; number < aeGetSetSize(loop); number++)
        aeDeleteFileEvent(loop, number, BOTH);
    CHECK_EQ(aeResizeSetSize(loop, 0), AE_OK);
}

static void table_shrinks_inside_a_handler(void)
{
    watch(copy_to(ready_socket(), 50), BOTH, delete_all_and_shrink, NULL);
    watch(copy_to(open_null(), 51), BOTH, delete_all_and_shrink, NULL);
    expect_turn(1, "s");
    expect_turn(0, "");
}

static void only_select_refuses_descriptors_past_fd_setsize(void)
{
    allow_descriptors(FD_SETSIZE + 1);
    int fd = copy_to(ready_socket(), FD_SETSIZE);
    watch(copy_to(fd, FD_SETSIZE - 1), AE_READABLE, note_read, NULL);
    if (strcmp(aeGetApiName(), "select") == 0) {
        CHECK_FAILS(aeCreateFileEvent(the_loop, fd, AE_READABLE, note_read, NULL), ERANGE);
        expect_turn(1, "r");
    } else {
        watch(fd, AE_READABLE, note_read, NULL);
        expect_turn(2, "rr");
    }
}

static void collect_mask(aeEventLoop *loop, int fd, void *data, int mask)
{
    *(int *)data |= mask;
}

static void random_changes_fire_exactly_what_is_registered(void)
{
    enum { COUNT = 12 };
    struct {
        int fd, ready, wanted, fired;
    } model[COUNT] = {0};
    for (int i = 0; i < COUNT; i++) {
        model[i].fd = i % 3 == 0 ? quiet_pair().near : i % 3 == 1 ? ready_socket() : open_null();
        model[i].ready = i % 3 == 0 ? AE_WRITABLE : BOTH;
    }

    uint64_t seed = 1;
    for (int round = 0; round < 1000; round++) {
        for (uint32_t changes = unit_random(&seed, 20); changes > 0; changes--) {
            uint32_t i = unit_random(&seed, COUNT);
            int mask = (int)unit_random(&seed, BOTH + 1);
            if (unit_random(&seed, 2)) {
                watch(model[i].fd, mask, collect_mask, &model[i].fired);
                model[i].wanted |= mask;
            } else {
                aeDeleteFileEvent(the_loop, model[i].fd, mask);
                model[i].wanted &= ~mask;
            }
        }
        int handled = turn();
        for (int i = 0; i < COUNT; i++) {
            CHECK_EQ(model[i].fired, model[i].wanted & model[i].ready);
            handled -= model[i].fired != AE_NONE;
            model[i].fired = AE_NONE;
        }
        CHECK_EQ(handled, 0);
    }
}

int main(void)
{
    RUN_WITH_LOOP(readable_fires_until_drained);
    RUN_WITH_LOOP(writable_fires_until_full);
    RUN_WITH_LOOP(handler_gets_loop_descriptor_data_and_mask);
    RUN_WITH_LOOP(read_runs_before_write);
    RUN_WITH_LOOP(barrier_runs_write_before_read);
    RUN_WITH_LOOP(handler_of_both_directions_runs_once);
    RUN_WITH_LOOP(masks_add_up_and_the_last_data_wins);
    RUN_WITH_LOOP(deleting_writable_takes_the_barrier);
    RUN_WITH_LOOP(deleting_the_last_direction_forgets_everything);
    RUN_WITH_LOOP(unknown_descriptors_have_no_events);
    RUN_WITH_LOOP(bad_registration_fails_and_changes_nothing);
    RUN_WITH_LOOP(deleting_keeps_errno);
    RUN_WITH_LOOP(hang_up_wakes_both_handlers);
    RUN_WITH_LOOP(half_close_wakes_only_the_reader);
    RUN_WITH_LOOP(refused_connection_wakes_both_handlers);
    RUN_WITH_LOOP(pipe_without_a_writer_is_readable);
    RUN_WITH_LOOP(full_pipe_without_a_reader_is_writable);
    RUN_WITH_LOOP(hung_up_descriptor_is_silent_once_deleted);
    RUN_WITH_LOOP(deleted_direction_no_longer_wakes_the_loop);
    RUN_WITH_LOOP(deletion_reaches_the_kernel_before_close);
    RUN_WITH_LOOP(descriptor_closed_without_deletion_harms_no_other);
    RUN_WITH_LOOP(refused_change_wakes_the_handlers);
    RUN_WITH_LOOP(read_handler_can_cancel_the_write_handler);
    RUN_WITH_LOOP(stale_event_does_not_reach_the_numbers_next_owner);
    RUN_WITH_LOOP(stale_write_event_is_dropped_after_the_read_handler);
    RUN_WITH_LOOP(regular_file_is_always_ready);
    RUN_WITH_LOOP(dev_null_is_always_ready);
    RUN_WITH_LOOP(dev_null_is_always_writable_alone);
    RUN_WITH_LOOP(socket_that_takes_a_files_number_is_not_always_ready);
    RUN_WITH_LOOP(crowd_of_ready_sockets_starves_nobody);
    RUN_WITH_LOOP(crowd_of_files_starves_nobody);
    RUN_WITH_LOOP(table_grows_inside_a_handler);
    RUN_WITH_LOOP(resize_keeps_room_for_registered_descriptors);
    RUN_WITH_LOOP(table_shrinks_inside_a_handler);
    RUN_WITH_LOOP(only_select_refuses_descriptors_past_fd_setsize);
    RUN_WITH_LOOP(random_changes_fire_exactly_what_is_registered);
    return unit_status();
}
