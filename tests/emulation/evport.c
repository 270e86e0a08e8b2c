/* illumos's event ports on Linux, for tests only.
 *
 * Kept: retrieving an event ends the association, close() ends it too, associating again replaces
 * the events, and files are always ready. Wherever port_getn has a choice it takes the awkward
 * one: a poll that finds events fails with ETIME and still hands them over, and EINTR leaves the
 * count as it was. Not kept: other sources, and waiting for more than one event. */
#include "watchlist.h"

#include <fcntl.h>
#include <poll.h>
#include <port.h>

_Static_assert(POLLIN == EPOLLIN && POLLOUT == EPOLLOUT && POLLERR == EPOLLERR &&
                   POLLHUP == EPOLLHUP,
               "events pass between poll's and epoll's names unchanged");

int port_create(void)
{
    return watchlist_open(0);
}

static void set_file_events(struct watchlist *list, int fd, int events)
{
    struct watch *watch = watchlist_at(list, fd);
    list->files += (events != 0) - (watch->file_events != 0);
    watch->file_events = events;
}

/* Returns the object's descriptor, or -1 if the arguments are wrong. */
static int check_object(const struct watchlist *list, int source, uintptr_t object)
{
    if (!list)
        return fail(EBADF);
    if (source != PORT_SOURCE_FD)
        return fail(EINVAL);
    if (object > INT_MAX || fcntl((int)object, F_GETFD) < 0)
        return fail(EBADFD);
    return (int)object;
}

static int associate(struct watchlist *list, int source, uintptr_t object, int events, void *user)
{
    int fd = check_object(list, source, object);
    if (fd < 0)
        return -1;
    /* Hang-up needs no asking; naming it keeps an association without events from being none. */
    bool is_file = watchlist_put(list, fd, (uint32_t)events | EPOLLHUP) < 0;
    if (is_file && errno != EPERM)
        return -1;
    set_file_events(list, fd, is_file ? events & (POLLIN | POLLOUT) : 0);
    watchlist_at(list, fd)->cookies[0] = user;
    return 0;
}

static int dissociate(struct watchlist *list, int source, uintptr_t object)
{
    int fd = check_object(list, source, object);
    if (fd < 0)
        return -1;
    if (watchlist_at(list, fd)->file_events == 0)
        return watchlist_change(list, fd, 0) ? 0 : fail(ENOENT);
    set_file_events(list, fd, 0);
    return 0;
}

/* Goes round the table from where it last stopped, so that no file starves. */
static int take_files(struct watchlist *list, struct readiness *ready, int capacity)
{
    int count = 0;
    while (list->files > 0 && count < capacity) {
        int fd = list->next_file;
        list->next_file = (fd + 1) % list->size;
        int events = watchlist_at(list, fd)->file_events;
        set_file_events(list, fd, 0);
        if (events != 0 && fcntl(fd, F_GETFD) >= 0)
            ready[count++] = (struct readiness){.fd = fd, .events = (uint32_t)events};
    }
    return count;
}

/* Files get half of the room at most, so that they don't starve the rest either. */
static int take_ready(struct watchlist *list, struct readiness *ready, int capacity, int timeout_ms)
{
    int files = take_files(list, ready, (capacity + 1) / 2);
    if (files == capacity)
        return files;
    int others =
        watchlist_wait(list, ready + files, capacity - files, files ? 0 : timeout_ms, false);
    if (others < 0)
        return files > 0 ? files : -1;
    return files + others;
}

static int get_events(struct watchlist *list, port_event_t events[], uint_t capacity, uint_t *count,
                      const struct timespec *timeout)
{
    if (!list)
        return fail(EBADF);
    if (!events || !count || *count != 1 || capacity == 0 || !timeout_is_valid(timeout))
        return fail(EINVAL);

    struct readiness ready[WATCHLIST_BATCH];
    int timeout_ms = timeout_to_ms(timeout);
    int found = take_ready(
        list, ready, capacity < WATCHLIST_BATCH ? (int)capacity : WATCHLIST_BATCH, timeout_ms);
    if (found < 0)
        return -1;
    for (int i = 0; i < found; i++) {
        events[i] = (port_event_t){.portev_events = (int)ready[i].events,
                                   .portev_source = PORT_SOURCE_FD,
                                   .portev_object = (uintptr_t)ready[i].fd,
                                   .portev_user = watchlist_at(list, ready[i].fd)->cookies[0]};
    }
    *count = (uint_t)found;
    return found == 0 || timeout_ms == 0 ? fail(ETIME) : 0;
}

int port_associate(int port, int source, uintptr_t object, int events, void *user)
{
    return watchlist_leave(associate(watchlist_enter(port), source, object, events, user));
}

int port_dissociate(int port, int source, uintptr_t object)
{
    return watchlist_leave(dissociate(watchlist_enter(port), source, object));
}

int port_getn(int port, port_event_t events[], uint_t capacity, uint_t *count,
              const struct timespec *timeout)
{
    return watchlist_leave(get_events(watchlist_enter(port), events, capacity, count, timeout));
}
