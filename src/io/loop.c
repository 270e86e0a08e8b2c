#include "io/loop.h"

#include <errno.h>
#include <stdlib.h>

enum { FIRST_SET_SIZE = 64 };

bool loop_init(struct loop *loop, struct log *log, unsigned pipe_limit, struct fault *fault)
{
    *loop = (struct loop){.log = log, .ae = aeCreateEventLoop(FIRST_SET_SIZE)};
    loop->timers.ae = loop->ae;
    time_share_init(&loop->handshakes, &loop->timers);
    pool_init(&loop->pool, &loop->timers, pipe_limit);
    if (loop->ae != NULL)
        loop->mailbox = mailbox_open(loop->ae);
    return loop->mailbox != NULL ||
           FAIL_ERRNO(fault, STATUS_REFUSED, errno, "can't start an event loop");
}

void loop_destroy(struct loop *loop)
{
    if (loop->ae == NULL)
        return;
    if (loop->mailbox != NULL)
        mailbox_close(loop->mailbox);
    pool_destroy(&loop->pool);
    free(loop->batch);
    aeDeleteEventLoop(loop->ae);
}

int loop_turn(struct loop *loop, int flags)
{
    loop->handshakes.spent = 0;
    if (loop->timers.unregistered != NULL) {
        timers_run_unregistered(&loop->timers);
        flags |= AE_DONT_WAIT;
    }
    return aeProcessEvents(loop->ae, flags);
}

bool loop_run(struct loop *loop, const bool *done, usec busy_poll)
{
    usec spin_until = 0;
    int flags = AE_ALL_EVENTS;

    while (!*done) {
        const int handled = loop_turn(loop, flags | AE_CALL_AFTER_SLEEP);

        if (handled == AE_ERR)
            return false;
        if (handled > 0)
            load_meter_count_turn(&loop->meter);
        if (busy_poll == 0)
            continue;
        const usec now = clock_now();
        if (handled > 0)
            spin_until = now + busy_poll;
        flags = AE_ALL_EVENTS | (now < spin_until ? AE_DONT_WAIT : 0);
    }
    return true;
}

bool loop_watch(struct loop *loop, int fd, int mask, aeFileProc *handler, void *data)
{
    const int current = fd >= 0 ? aeGetFileEvents(loop->ae, fd) : mask;

    /* Adding first keeps the descriptor registered throughout, which saves system calls. */
    if ((mask & ~current) != 0 && aeCreateFileEvent(loop->ae, fd, mask, handler, data) != AE_OK)
        return false;
    if ((current & ~mask) != 0)
        aeDeleteFileEvent(loop->ae, fd, current & ~mask);
    return true;
}

bool loop_watch_all(struct loop *loop, struct descriptors all, int mask, aeFileProc *handler,
                    void *data)
{
    for (size_t i = 0; i < all.count; i++) {
        if (!loop_watch(loop, all.fds[i], mask, handler, data))
            return false;
    }
    return true;
}
