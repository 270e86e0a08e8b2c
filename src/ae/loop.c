/* The public face of a loop, and the order of a turn. */
#include "ae.h"
#include "files.h"
#include "timers.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>

enum { OUTSIDE_MAIN, RUNNING, STOPPING };

struct aeEventLoop {
    aeBeforeSleepProc *beforeSleep;
    aeBeforeSleepProc *afterSleep;
    volatile sig_atomic_t state; /* aeStop may be called from a signal handler */
    bool dontWait;
    aeTimers timers;
    aeFiles files;
};

aeEventLoop *aeCreateEventLoop(int setSize)
{
    aeEventLoop *loop = calloc(1, sizeof *loop);
    if (loop && aeFilesInit(&loop->files, setSize) == AE_ERR) {
        free(loop);
        return NULL;
    }
    return loop;
}

void aeDeleteEventLoop(aeEventLoop *loop)
{
    if (!loop)
        return;
    aeTimersRelease(&loop->timers, loop);
    aeFilesRelease(&loop->files);
    free(loop);
}

void aeMain(aeEventLoop *loop)
{
    const int flags = AE_ALL_EVENTS | AE_CALL_BEFORE_SLEEP | AE_CALL_AFTER_SLEEP;
    loop->state = RUNNING;
    while (loop->state == RUNNING && aeProcessEvents(loop, flags) != AE_ERR)
        continue;
    loop->state = OUTSIDE_MAIN;
}

void aeStop(aeEventLoop *loop)
{
    if (loop->state == RUNNING)
        loop->state = STOPPING;
}

static int timeoutOfTurn(aeEventLoop *loop, int flags)
{
    if ((flags & AE_DONT_WAIT) || loop->dontWait || loop->state == STOPPING)
        return 0;
    if (flags & AE_TIME_EVENTS)
        return aeTimersTimeout(&loop->timers);
    return loop->files.registered > 0 ? -1 : 0;
}

/* Returns 0, or the errno of a poll that failed for good. */
static int waitForEvents(aeEventLoop *loop, int flags)
{
    int timeoutMs = timeoutOfTurn(loop, flags);
    if (flags & AE_FILE_EVENTS)
        return aeFilesPoll(&loop->files, timeoutMs) == AE_OK ? 0 : errno;
    if (timeoutMs != 0)
        poll(NULL, 0, timeoutMs);
    return 0;
}

int aeProcessEvents(aeEventLoop *loop, int flags)
{
    if (!(flags & AE_ALL_EVENTS))
        return 0;
    if ((flags & AE_CALL_BEFORE_SLEEP) && loop->beforeSleep)
        loop->beforeSleep(loop);
    int error = waitForEvents(loop, flags);
    if ((flags & AE_CALL_AFTER_SLEEP) && loop->afterSleep)
        loop->afterSleep(loop);
    if (error != 0) {
        errno = error;
        return AE_ERR;
    }

    int handled = 0;
    if (flags & AE_FILE_EVENTS)
        handled += aeFilesDispatch(&loop->files, loop);
    if (flags & AE_TIME_EVENTS)
        handled += aeTimersRun(&loop->timers, loop);
    return handled;
}

int aeCreateFileEvent(aeEventLoop *loop, int fd, int mask, aeFileProc *proc, void *data)
{
    return aeFilesAdd(&loop->files, fd, mask, proc, data);
}

void aeDeleteFileEvent(aeEventLoop *loop, int fd, int mask)
{
    aeFilesRemove(&loop->files, fd, mask);
}

int aeGetFileEvents(aeEventLoop *loop, int fd)
{
    return aeFilesMask(&loop->files, fd);
}

void *aeGetFileClientData(aeEventLoop *loop, int fd)
{
    return aeFilesData(&loop->files, fd);
}

long long aeCreateTimeEvent(aeEventLoop *loop, long long milliseconds, aeTimeProc *proc, void *data,
                            aeEventFinalizerProc *finalizer)
{
    return aeTimersAdd(&loop->timers, milliseconds, proc, data, finalizer);
}

int aeDeleteTimeEvent(aeEventLoop *loop, long long id)
{
    return aeTimersRemove(&loop->timers, id);
}

void aeSetBeforeSleepProc(aeEventLoop *loop, aeBeforeSleepProc *proc)
{
    loop->beforeSleep = proc;
}

void aeSetAfterSleepProc(aeEventLoop *loop, aeBeforeSleepProc *proc)
{
    loop->afterSleep = proc;
}

void aeSetDontWait(aeEventLoop *loop, int dontWait)
{
    loop->dontWait = dontWait != 0;
}

int aeGetSetSize(aeEventLoop *loop)
{
    return loop->files.capacity;
}

int aeResizeSetSize(aeEventLoop *loop, int setSize)
{
    return aeFilesResize(&loop->files, setSize);
}
