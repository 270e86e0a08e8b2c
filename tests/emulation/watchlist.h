/* What both emulations share: an epoll set that forgets a descriptor when it is closed, as kqueue
 * and event ports do. It is all in a header so that each emulation is a single object file.
 *
 * epoll itself keeps watching a closed descriptor while a duplicate is open. So each entry is
 * one-shot, and is believed only if it can still be changed through its number.
 *
 * One lock guards all lists. Every emulated call holds it, except while it sleeps. */
#ifndef WATCHLIST_H
#define WATCHLIST_H

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>

#define WATCHLIST_BATCH 256

struct watch {
    uint32_t events;     /* what epoll watches; 0 for nothing */
    uint32_t generation; /* tells this entry from those of the number's earlier owners */
    int file_events;     /* ports only: the association of a descriptor that epoll refuses */
    void *cookies[2];
};

struct watchlist {
    int epoll;
    int size;
    struct watch *watches; /* indexed by descriptor */
    int files;             /* ports only: watches with file_events, */
    int next_file;         /* and where the search for them goes on */
    struct watchlist *next;
};

struct readiness {
    int fd;
    uint32_t events;
};

/* Nothing tells us when a list is closed, so it stays here until its number is used again. */
static struct watchlist *watchlists;
static pthread_mutex_t watchlists_lock = PTHREAD_MUTEX_INITIALIZER;

static inline int fail(int error)
{
    errno = error;
    return -1;
}

/* Ends the process rather than blur the emulated errors with the emulation's own. */
static inline void *must_have(void *memory)
{
    if (!memory)
        abort();
    return memory;
}

/* Begins an emulated call, which must end with watchlist_leave even if there is no such list. */
static inline struct watchlist *watchlist_enter(int epoll)
{
    pthread_mutex_lock(&watchlists_lock);
    struct watchlist *list = watchlists;
    while (list && list->epoll != epoll)
        list = list->next;
    return list;
}

/* Passes `result` and errno on. */
static inline int watchlist_leave(int result)
{
    int error = errno;
    pthread_mutex_unlock(&watchlists_lock);
    errno = error;
    return result;
}

/* Returns the descriptor of a new, empty list, or -1. */
static inline int watchlist_open(int epoll_flags)
{
    int epoll = epoll_create1(epoll_flags);
    if (epoll < 0)
        return -1;
    struct watchlist *list = watchlist_enter(epoll);
    if (!list) {
        list = must_have(calloc(1, sizeof *list));
        list->next = watchlists;
        watchlists = list;
    }
    free(list->watches);
    *list = (struct watchlist){.epoll = epoll, .next = list->next};
    return watchlist_leave(epoll);
}

/* `fd` must be open or have been so. The result is valid until the next call. */
static inline struct watch *watchlist_at(struct watchlist *list, int fd)
{
    if (fd >= list->size) {
        int size = 2 * fd + 1;
        list->watches = must_have(realloc(list->watches, (size_t)size * sizeof(struct watch)));
        memset(list->watches + list->size, 0, (size_t)(size - list->size) * sizeof(struct watch));
        list->size = size;
    }
    return &list->watches[fd];
}

static inline int watchlist_control(struct watchlist *list, int operation, int fd, uint32_t events)
{
    struct watch *watch = watchlist_at(list, fd);
    struct epoll_event event = {.events = events | EPOLLONESHOT};
    event.data.u64 = (uint64_t)watch->generation << 32 | (uint32_t)fd;
    int result = epoll_ctl(list->epoll, operation, fd, &event);
    watch->events = result == 0 ? events : 0;
    return result;
}

/* Arms the entry of `fd` with other events, or removes it for none. Returns false if there is no
 * entry, or no longer, because the descriptor was closed. */
static inline bool watchlist_change(struct watchlist *list, int fd, uint32_t events)
{
    return watchlist_at(list, fd)->events != 0 &&
           watchlist_control(list, events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL, fd, events) == 0;
}

/* Makes or changes the entry of `fd`. Fails with EPERM for files and the like. */
static inline int watchlist_put(struct watchlist *list, int fd, uint32_t events)
{
    if (watchlist_change(list, fd, events))
        return 0;
    watchlist_at(list, fd)->generation++;
    if (watchlist_control(list, EPOLL_CTL_ADD, fd, events) == 0)
        return 0;
    return errno == EEXIST ? watchlist_control(list, EPOLL_CTL_MOD, fd, events) : -1;
}

static inline bool timeout_is_valid(const struct timespec *timeout)
{
    return !timeout ||
           (timeout->tv_sec >= 0 && timeout->tv_nsec >= 0 && timeout->tv_nsec < 1000000000);
}

static inline int timeout_to_ms(const struct timespec *timeout)
{
    if (!timeout)
        return -1;
    if (timeout->tv_sec >= INT_MAX / 1000)
        return INT_MAX;
    return (int)(timeout->tv_sec * 1000 + (timeout->tv_nsec + 999999) / 1000000);
}

static inline int watchlist_sleep(int epoll, struct epoll_event *events, int capacity,
                                  int timeout_ms)
{
    pthread_mutex_unlock(&watchlists_lock);
    int polled = epoll_wait(epoll, events, capacity, timeout_ms);
    int error = errno;
    pthread_mutex_lock(&watchlists_lock);
    errno = error;
    return polled;
}

/* Stores up to `capacity` (at most WATCHLIST_BATCH) ready descriptors and returns their number, or
 * -1. Their entries are armed again if `keep` is set, and removed otherwise. */
static inline int watchlist_wait(struct watchlist *list, struct readiness *ready, int capacity,
                                 int timeout_ms, bool keep)
{
    struct epoll_event events[WATCHLIST_BATCH];
    int count = 0;
    while (count == 0) {
        int polled = watchlist_sleep(list->epoll, events, capacity, timeout_ms);
        if (polled <= 0)
            return polled;
        for (int i = 0; i < polled; i++) {
            int fd = (int)(events[i].data.u64 & INT_MAX);
            const struct watch *watch = watchlist_at(list, fd);
            if (events[i].data.u64 >> 32 == watch->generation &&
                watchlist_change(list, fd, keep ? watch->events : 0))
                ready[count++] = (struct readiness){.fd = fd, .events = events[i].events};
        }
    }
    return count;
}

#endif
