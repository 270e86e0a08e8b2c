/* Conversions between ae's masks and timeouts and those of the system. */
#ifndef AE_CONVERT_H
#define AE_CONVERT_H

#include "ae.h"

#include <poll.h>
#include <time.h>

static inline short aeMaskToPoll(int mask)
{
    short events = 0;
    if (mask & AE_READABLE)
        events |= POLLIN;
    if (mask & AE_WRITABLE)
        events |= POLLOUT;
    return events;
}

static inline int aeMaskFromPoll(int events)
{
    const int trouble = POLLERR | POLLHUP | POLLNVAL;
    return (events & (POLLIN | trouble) ? AE_READABLE : AE_NONE) |
           (events & (POLLOUT | trouble) ? AE_WRITABLE : AE_NONE);
}

/* Returns `storage`, filled in, or NULL for the timeout -1. */
static inline struct timespec *aeTimeoutToTimespec(int timeoutMs, struct timespec *storage)
{
    if (timeoutMs < 0)
        return NULL;
    *storage = (struct timespec){.tv_sec = timeoutMs / 1000, .tv_nsec = timeoutMs % 1000 * 1000000};
    return storage;
}

#endif
