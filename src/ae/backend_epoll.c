/* Linux's epoll(7). */
#include "backend.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

struct aeBackend {
    int epoll;
    struct epoll_event events[AE_BATCH];
};

const char *aeGetApiName(void)
{
    return "epoll";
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
    backend->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (backend->epoll < 0) {
        free(backend);
        return NULL;
    }
    return backend;
}

void aeBackendDelete(aeBackend *backend)
{
    close(backend->epoll);
    free(backend);
}

aeWatchResult aeBackendWatch(aeBackend *backend, int fd, int from, int to)
{
    /* Hang-up is reported whatever the mask, so an empty one has to leave the set. */
    int operation = from == AE_NONE ? EPOLL_CTL_ADD : to == AE_NONE ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;
    struct epoll_event event = {0};
    event.data.fd = fd;
    if (to & AE_READABLE)
        event.events |= EPOLLIN;
    if (to & AE_WRITABLE)
        event.events |= EPOLLOUT;
    if (epoll_ctl(backend->epoll, operation, fd, &event) == 0)
        return AE_WATCH_DONE;
    /* EPERM is epoll's answer to what has no poll method: files, /dev/null and the like. */
    return errno == EPERM ? AE_WATCH_ALWAYS_READY : AE_WATCH_FAILED;
}

static int maskOf(uint32_t events)
{
    if (events & (EPOLLERR | EPOLLHUP))
        return AE_DIRECTIONS;
    return (events & EPOLLIN ? AE_READABLE : AE_NONE) | (events & EPOLLOUT ? AE_WRITABLE : AE_NONE);
}

int aeBackendPoll(aeBackend *backend, int timeoutMs, aeFired *fired)
{
    int count = epoll_wait(backend->epoll, backend->events, AE_BATCH, timeoutMs);
    for (int i = 0; i < count; i++) {
        const struct epoll_event *event = &backend->events[i];
        fired[i] = (aeFired){.fd = event->data.fd, .mask = maskOf(event->events)};
    }
    return count;
}
