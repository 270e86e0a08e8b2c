/* kqueue(2) on Linux, for tests only.
 *
 * Kept: separate level-triggered read and write filters, EV_EOF, errors as EV_ERROR events when
 * there is room, and close() dropping a descriptor's filters. Where systems differ it is the
 * strictest: it refuses files, devices without a poll method, and the write filter of a broken
 * pipe. Not kept: the byte count in `data` and the socket error in `fflags`, which are 0. */
#include "watchlist.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/event.h>
#include <sys/stat.h>

static const struct filter {
    short id;
    uint32_t watches;
    uint32_t means_eof;
} filters[] = {
    {EVFILT_READ, EPOLLIN | EPOLLRDHUP, EPOLLHUP | EPOLLRDHUP},
    {EVFILT_WRITE, EPOLLOUT, EPOLLHUP | EPOLLERR},
};

#define FILTER_COUNT 2

int kqueue(void)
{
    return watchlist_open(EPOLL_CLOEXEC); /* the nearest thing to not being inherited */
}

static bool has_type(int fd, mode_t type)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

static bool is_broken_pipe(int fd)
{
    struct pollfd request = {.fd = fd};
    return poll(&request, 1, 0) == 1 && (request.revents & POLLERR) && has_type(fd, S_IFIFO);
}

/* Returns 0 or an errno. */
static int apply(struct watchlist *list, const struct kevent *change)
{
    if (change->filter != EVFILT_READ && change->filter != EVFILT_WRITE)
        return EINVAL;
    int index = change->filter == EVFILT_READ ? 0 : 1;
    int fd = change->ident <= INT_MAX ? (int)change->ident : -1;
    if (fcntl(fd, F_GETFD) < 0)
        return EBADF;

    /* This forgets the filters of an earlier owner. */
    watchlist_change(list, fd, watchlist_at(list, fd)->events);
    struct watch *watch = watchlist_at(list, fd);
    if (change->flags == EV_DELETE) {
        if (!(watch->events & filters[index].watches))
            return ENOENT;
        watchlist_change(list, fd, watch->events & ~filters[index].watches);
        return 0;
    }
    if (change->flags != EV_ADD)
        return EINVAL;
    if (change->filter == EVFILT_WRITE && is_broken_pipe(fd))
        return EPIPE;
    watch->cookies[index] = change->udata;
    if (watchlist_put(list, fd, watch->events | filters[index].watches) == 0)
        return 0;
    if (errno != EPERM)
        return errno;
    if (!has_type(fd, S_IFCHR))
        return EINVAL;
    return change->filter == EVFILT_READ ? EPERM : ENODEV; /* as libkqueue does, and the BSDs */
}

/* Returns the number of failed changes, which are stored as events, or -1 if one has no room. */
static int apply_all(struct watchlist *list, const struct kevent *changes, int change_count,
                     struct kevent *events, int capacity)
{
    int failures = 0;
    for (int i = 0; i < change_count; i++) {
        struct kevent change = changes[i];
        change.data = apply(list, &change);
        if (change.data == 0)
            continue;
        if (failures == capacity)
            return fail((int)change.data);
        change.flags = EV_ERROR;
        events[failures++] = change;
    }
    return failures;
}

/* Stores an event for each filter that `ready` triggers, and returns their number. */
static int report(const struct watch *watch, struct readiness ready, struct kevent *events,
                  int capacity)
{
    int count = 0;
    for (int i = 0; i < FILTER_COUNT && count < capacity; i++) {
        const struct filter *filter = &filters[i];
        if (!(watch->events & filter->watches) ||
            !(ready.events & (filter->watches | EPOLLHUP | EPOLLERR)))
            continue;
        EV_SET(&events[count++], (uintptr_t)ready.fd, filter->id,
               ready.events & filter->means_eof ? EV_EOF : 0, 0, 0, watch->cookies[i]);
    }
    return count;
}

static int change_and_wait(struct watchlist *list, const struct kevent *changes, int change_count,
                           struct kevent *events, int capacity, const struct timespec *timeout)
{
    if (!list)
        return fail(EBADF);
    if (change_count < 0 || capacity < 0 || !timeout_is_valid(timeout))
        return fail(EINVAL);
    int failures = apply_all(list, changes, change_count, events, capacity);
    if (failures != 0 || capacity == 0)
        return failures;

    struct readiness ready[WATCHLIST_BATCH];
    int descriptors = capacity < WATCHLIST_BATCH ? capacity : WATCHLIST_BATCH;
    descriptors = (descriptors + FILTER_COUNT - 1) / FILTER_COUNT;
    descriptors = watchlist_wait(list, ready, descriptors, timeout_to_ms(timeout), true);
    if (descriptors < 0)
        return -1;
    int count = 0;
    for (int i = 0; i < descriptors; i++)
        count +=
            report(watchlist_at(list, ready[i].fd), ready[i], events + count, capacity - count);
    return count;
}

int kevent(int queue, const struct kevent *changes, int change_count, struct kevent *events,
           int capacity, const struct timespec *timeout)
{
    struct watchlist *list = watchlist_enter(queue);
    return watchlist_leave(change_and_wait(list, changes, change_count, events, capacity, timeout));
}
