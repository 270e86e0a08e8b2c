/* select(2), for systems that have nothing better. */
#include "backend.h"
#include "convert.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/select.h>

struct aeBackend {
    fd_set readers;
    fd_set writers;
    int limit;  /* one past the highest descriptor in either set */
    int resume; /* where the scan starts, so that a full batch can't starve high descriptors */
};

const char *aeGetApiName(void)
{
    return "select";
}

bool aeBackendIsOneShot(void)
{
    return false;
}

aeBackend *aeBackendCreate(void)
{
    aeBackend *backend = calloc(1, sizeof *backend);
    if (backend) {
        FD_ZERO(&backend->readers);
        FD_ZERO(&backend->writers);
    }
    return backend;
}

void aeBackendDelete(aeBackend *backend)
{
    free(backend);
}

/* The FD_ macros do signed arithmetic in some C libraries and unsigned in others; a narrow
 * unsigned index converts safely to both. */
typedef uint16_t SetIndex;

static SetIndex indexOf(int fd)
{
    _Static_assert(FD_SETSIZE - 1 <= UINT16_MAX, "every member must have an index");
    return (SetIndex)fd;
}

static int maskIn(fd_set *readers, fd_set *writers, int fd)
{
    SetIndex index = indexOf(fd);
    return (FD_ISSET(index, readers) ? AE_READABLE : AE_NONE) |
           (FD_ISSET(index, writers) ? AE_WRITABLE : AE_NONE);
}

static void setMember(fd_set *set, int fd, bool member)
{
    SetIndex index = indexOf(fd);
    if (member)
        FD_SET(index, set);
    else
        FD_CLR(index, set);
}

static void setMask(aeBackend *backend, int fd, int mask)
{
    setMember(&backend->readers, fd, mask & AE_READABLE);
    setMember(&backend->writers, fd, mask & AE_WRITABLE);
    if (fd >= backend->limit)
        backend->limit = fd + 1;
    while (backend->limit > 0 && !maskIn(&backend->readers, &backend->writers, backend->limit - 1))
        backend->limit--;
}

static bool isOpen(int fd)
{
    return fcntl(fd, F_GETFD) >= 0;
}

aeWatchResult aeBackendWatch(aeBackend *backend, int fd, int from, int to)
{
    if (from == AE_NONE && !isOpen(fd))
        return AE_WATCH_FAILED;
    if (fd >= FD_SETSIZE) {
        errno = ERANGE;
        return AE_WATCH_FAILED;
    }
    setMask(backend, fd, to);
    return AE_WATCH_DONE;
}

/* One descriptor closed without being deleted would fail every later call. The other back ends
 * forget such a descriptor, and so does this one. */
static void forgetClosed(aeBackend *backend)
{
    for (int fd = 0; fd < backend->limit; fd++) {
        if (!isOpen(fd))
            setMask(backend, fd, AE_NONE);
    }
}

static int collect(aeBackend *backend, fd_set *readable, fd_set *writable, aeFired *fired)
{
    int count = 0;
    for (int i = 0; i < backend->limit; i++) {
        int fd = (backend->resume + i) % backend->limit;
        int mask = maskIn(readable, writable, fd);
        if (mask == AE_NONE)
            continue;
        if (count == AE_BATCH) {
            backend->resume = fd;
            break;
        }
        fired[count++] = (aeFired){.fd = fd, .mask = mask};
    }
    return count;
}

int aeBackendPoll(aeBackend *backend, int timeoutMs, aeFired *fired)
{
    fd_set readable = backend->readers;
    fd_set writable = backend->writers;
    struct timespec timeout;
    int ready = pselect(backend->limit, &readable, &writable, NULL,
                        aeTimeoutToTimespec(timeoutMs, &timeout), NULL);
    if (ready < 0 && errno == EBADF) {
        forgetClosed(backend);
        return 0;
    }
    return ready > 0 ? collect(backend, &readable, &writable, fired) : ready;
}
