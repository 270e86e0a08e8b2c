/* What the tests of ae share. Each test has a process to itself, so all of this starts fresh. */
#ifndef AE_FIXTURE_H
#define AE_FIXTURE_H

#include "ae/ae.h"
#include "unit.h"

#include <sys/socket.h>
#include <time.h>

#define MS INT64_C(1000000) /* in nanoseconds */
#define NEVER_MS 3600000    /* a delay that no test lives to see */

static aeEventLoop *the_loop;

/* One letter for each callback that ran, in order. */
static char trace[64];

static inline void note(char letter)
{
    size_t length = strlen(trace);
    CHECK(length + 1 < sizeof trace);
    trace[length] = letter;
}

static inline void delete_the_loop(void)
{
    aeDeleteEventLoop(the_loop);
    the_loop = NULL;
}

static void (*loop_test)(void);

static inline void run_loop_test(void)
{
    the_loop = aeCreateEventLoop(16);
    CHECK(the_loop != NULL);
    loop_test();
    delete_the_loop();
}

#define RUN_WITH_LOOP(test) (loop_test = (test), unit_run(#test, run_loop_test))

#define CHECK_FAILS(call, error) (errno = 0, CHECK_EQ(call, AE_ERR), CHECK_EQ(errno, error))

static inline int turn(void)
{
    return aeProcessEvents(the_loop, AE_ALL_EVENTS | AE_DONT_WAIT);
}

static inline int blocking_turn(void)
{
    return aeProcessEvents(the_loop, AE_ALL_EVENTS);
}

static inline int64_t now(void)
{
    struct timespec time;
    CHECK_EQ(clock_gettime(CLOCK_MONOTONIC, &time), 0);
    return time.tv_sec * 1000 * MS + time.tv_nsec;
}

struct pair {
    int near;
    int far;
};

/* `near` is writable and not readable. */
static inline struct pair quiet_pair(void)
{
    int fds[2];
    CHECK_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    return (struct pair){.near = fds[0], .far = fds[1]};
}

/* A socket that is both readable and writable. */
static inline int ready_socket(void)
{
    struct pair pair = quiet_pair();
    CHECK_EQ(write(pair.far, "x", 1), 1);
    return pair.near;
}

static inline void watch(int fd, int mask, aeFileProc *proc, void *data)
{
    CHECK_EQ(aeCreateFileEvent(the_loop, fd, mask, proc, data), AE_OK);
}

static inline long long start_timer(long long milliseconds, aeTimeProc *proc, void *data,
                                    aeEventFinalizerProc *finalizer)
{
    long long id = aeCreateTimeEvent(the_loop, milliseconds, proc, data, finalizer);
    CHECK(id >= 0);
    return id;
}

static inline void note_read(aeEventLoop *loop, int fd, void *data, int mask)
{
    CHECK(mask & AE_READABLE);
    note('r');
}

static inline void note_write(aeEventLoop *loop, int fd, void *data, int mask)
{
    CHECK(mask & AE_WRITABLE);
    note('w');
}

static inline int note_timer(aeEventLoop *loop, long long id, void *data)
{
    note('t');
    return AE_NOMORE;
}

#endif
