/* kqueue(2) of the BSDs and macOS. Each direction is a filter of its own, and each filter reports
 * an error or hang-up by itself, with EV_EOF. */
#include "backend.h"
#include "convert.h"

#include <sys/types.h>

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/event.h>
#include <sys/stat.h>
#include <unistd.h>

struct aeBackend {
    int queue;
    struct kevent events[AE_BATCH];
};

const char *aeGetApiName(void)
{
    return "kqueue";
}

bool aeBackendIsOneShot(void)
{
    return false;
}

aeBackend *aeBackendCreate(void)
{
    aeBackend *backend = malloc(sizeof *backend);
    if (!backend)
        return NULL;
    backend->queue = kqueue();
    if (backend->queue < 0) {
        free(backend);
        return NULL;
    }
    /* fork does not pass a queue on, so no other thread can leak it before this call. */
    fcntl(backend->queue, F_SETFD, FD_CLOEXEC);
    return backend;
}

void aeBackendDelete(aeBackend *backend)
{
    close(backend->queue);
    free(backend);
}

/* Applies EV_ADD or EV_DELETE to the filter of `direction`, which may be AE_NONE. */
static bool changeFilter(aeBackend *backend, int fd, int direction, unsigned short action)
{
    if (direction == AE_NONE)
        return true;
    struct kevent change;
    EV_SET(&change, (uintptr_t)fd, direction == AE_READABLE ? EVFILT_READ : EVFILT_WRITE, action, 0,
           0, 0);
    return kevent(backend->queue, &change, 1, NULL, 0, NULL) == 0;
}

static void deleteFilters(aeBackend *backend, int fd, int mask)
{
    int error = errno;
    changeFilter(backend, fd, mask & AE_READABLE, EV_DELETE);
    changeFilter(backend, fd, mask & AE_WRITABLE, EV_DELETE);
    errno = error;
}

/* Adds all of `mask` or none of it. */
static bool addFilters(aeBackend *backend, int fd, int mask)
{
    if (!changeFilter(backend, fd, mask & AE_READABLE, EV_ADD))
        return false;
    if (changeFilter(backend, fd, mask & AE_WRITABLE, EV_ADD))
        return true;
    deleteFilters(backend, fd, mask & AE_READABLE);
    return false;
}

/* Some systems have no filters for /dev/null and its kin (libkqueue passes on epoll's EPERM), and
 * some refuse the write filter with EPIPE once a pipe's reader is gone. Neither ever has to wait; a
 * terminal does. */
static aeWatchResult judgeRefusal(int fd, bool isDevice)
{
    int error = errno;
    bool noFilter = error == EINVAL || error == ENODEV || error == ENXIO || error == EOPNOTSUPP ||
                    error == EPERM;
    bool neverWaits = error == EPIPE || (noFilter && isDevice && !isatty(fd));
    errno = error;
    return neverWaits ? AE_WATCH_ALWAYS_READY : AE_WATCH_FAILED;
}

aeWatchResult aeBackendWatch(aeBackend *backend, int fd, int from, int to)
{
    bool isDevice = false;
    if (from == AE_NONE) {
        struct stat status;
        if (fstat(fd, &status) < 0)
            return AE_WATCH_FAILED;
        /* The read filter would accept a file, and then stay silent at its end. */
        if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode) || S_ISBLK(status.st_mode))
            return AE_WATCH_ALWAYS_READY;
        isDevice = S_ISCHR(status.st_mode);
    }
    if (!addFilters(backend, fd, to & ~from))
        return judgeRefusal(fd, isDevice);
    deleteFilters(backend, fd, from & ~to);
    return AE_WATCH_DONE;
}

int aeBackendPoll(aeBackend *backend, int timeoutMs, aeFired *fired)
{
    struct timespec timeout;
    int count = kevent(backend->queue, NULL, 0, backend->events, AE_BATCH,
                       aeTimeoutToTimespec(timeoutMs, &timeout));
    for (int i = 0; i < count; i++) {
        fired[i].fd = (int)backend->events[i].ident;
        fired[i].mask = backend->events[i].filter == EVFILT_READ ? AE_READABLE : AE_WRITABLE;
    }
    return count;
}
