/* One thread's event loop, with what its connections share. */
#ifndef IO_LOOP_H
#define IO_LOOP_H

#include "io/load_meter.h"
#include "io/pool.h"
#include "io/time_share.h"
#include "report/log.h"
#include "util/mailbox.h"

struct datagram_batch;

struct descriptors {
    const int *fds;
    size_t count;
};

struct loop {
    aeEventLoop *ae;
    struct timers timers;
    struct mailbox *mailbox;
    struct log *log;
    struct pool pool;
    struct time_share handshakes;
    struct load_meter meter;
    struct datagram_batch *batch; /* made on first use */
    uintptr_t last_talker;        /* the bridge that last moved a small message */
    usec talked_at;
};

bool loop_init(struct loop *loop, struct log *log, unsigned pipe_limit, struct fault *fault);

/* Harmless on a zeroed loop, and after a failed loop_init. */
void loop_destroy(struct loop *loop);

/* One turn, as aeProcessEvents. */
int loop_turn(struct loop *loop, int flags);

/* Runs until *done, which only the loop's own callbacks may set. After each event it keeps
 * polling for busy_poll before it sleeps. False with errno set if the loop broke. */
bool loop_run(struct loop *loop, const bool *done, usec busy_poll);

/* Sets exactly this mask for fd; AE_NONE must precede its close. */
bool loop_watch(struct loop *loop, int fd, int mask, aeFileProc *handler, void *data);
bool loop_watch_all(struct loop *loop, struct descriptors all, int mask, aeFileProc *handler,
                    void *data);

static inline void loop_unwatch(struct loop *loop, int fd)
{
    loop_watch(loop, fd, AE_NONE, NULL, NULL);
}

#endif
