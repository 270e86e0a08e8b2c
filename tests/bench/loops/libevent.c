#include <event2/event.h>
#include <event2/event_struct.h>

#include "library.h"

static struct event_base *base;
static struct event *timers;
static struct event *watchers;

static void on_time(evutil_socket_t fd, short events, void *data)
{
    race_fail("a timer expired");
}

static void on_readable(evutil_socket_t fd, short events, void *watcher)
{
    race_on_readable((size_t)((struct event *)watcher - watchers));
}

void library_open(size_t count)
{
    timers = race_array(count, sizeof *timers);
    watchers = race_array(count, sizeof *watchers);
    base = event_base_new();
    if (base == NULL)
        race_fail("can't make a loop");
}

void library_start_timer(size_t index, int milliseconds)
{
    evtimer_assign(&timers[index], base, on_time, NULL);
    library_restart_timer(index, milliseconds);
}

void library_restart_timer(size_t index, int milliseconds)
{
    const struct timeval delay = {milliseconds / 1000, milliseconds % 1000 * 1000L};

    evtimer_add(&timers[index], &delay);
}

void library_watch(size_t index, int fd)
{
    struct event *watcher = &watchers[index];

    if (event_assign(watcher, base, fd, EV_READ | EV_PERSIST, on_readable, watcher) != 0 ||
        event_add(watcher, NULL) != 0)
        race_fail("can't watch a socket");
}

void library_poll(void)
{
    event_base_loop(base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
}

void library_wait(void)
{
    event_base_loop(base, EVLOOP_ONCE);
}
