/* Event ports of illumos and Solaris, port_create(3C). Retrieving an event ends its descriptor's
 * association; the loop renews it before the next poll, with the mask that holds by then. */
#include "backend.h"
#include "convert.h"

#include <errno.h>
#include <fcntl.h>
#include <port.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

struct aeBackend {
    int port;
    port_event_t events[AE_BATCH];
};

const char *aeGetApiName(void)
{
    return "evport";
}

bool aeBackendIsOneShot(void)
{
    return true;
}

aeBackend *aeBackendCreate(void)
{
    aeBackend *backend = malloc(sizeof *backend);
    if (!backend)
        return NULL;
    backend->port = port_create();
    if (backend->port < 0) {
        free(backend);
        return NULL;
    }
    fcntl(backend->port, F_SETFD, FD_CLOEXEC);
    return backend;
}

void aeBackendDelete(aeBackend *backend)
{
    close(backend->port);
    free(backend);
}

/* Associating again replaces the events, so `from` is not needed. Ports follow poll(2), to which
 * files and /dev/null are always ready. */
aeWatchResult aeBackendWatch(aeBackend *backend, int fd, int from, int to)
{
    (void)from;
    uintptr_t object = (uintptr_t)fd;
    int result = to == AE_NONE ? port_dissociate(backend->port, PORT_SOURCE_FD, object)
                               : port_associate(backend->port, PORT_SOURCE_FD, object,
                                                aeMaskToPoll(to), NULL);
    if (result == 0)
        return AE_WATCH_DONE;
    if (errno == EBADFD)
        errno = EBADF;
    return AE_WATCH_FAILED;
}

int aeBackendPoll(aeBackend *backend, int timeoutMs, aeFired *fired)
{
    /* A call that times out or is interrupted may still have retrieved events, and to lose one is
     * to lose its descriptor for good. It may also leave `count` as it was, hence the marker. */
    struct timespec timeout;
    uint_t count = 1;
    backend->events[0].portev_source = 0;
    int result = port_getn(backend->port, backend->events, AE_BATCH, &count,
                           aeTimeoutToTimespec(timeoutMs, &timeout));
    if (result < 0 && errno != ETIME && errno != EINTR)
        return AE_ERR;
    if (backend->events[0].portev_source != PORT_SOURCE_FD)
        return 0;
    for (uint_t i = 0; i < count; i++) {
        fired[i].fd = (int)backend->events[i].portev_object;
        fired[i].mask = aeMaskFromPoll(backend->events[i].portev_events);
    }
    return (int)count;
}
