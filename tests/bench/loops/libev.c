#include <ev.h>

#include "library.h"

static struct ev_loop *loop;
static ev_timer *timers;
static ev_io *watchers;

static void on_time(struct ev_loop *from, ev_timer *timer, int events)
{
    race_fail("a timer expired");
}

static void on_readable(struct ev_loop *from, ev_io *watcher, int events)
{
    race_on_readable((size_t)(watcher - watchers));
}

void library_open(size_t count)
{
    timers = race_array(count, sizeof *timers);
    watchers = race_array(count, sizeof *watchers);
    loop = ev_loop_new(EVFLAG_AUTO);
    if (loop == NULL)
        race_fail("can't make a loop");
}

void library_start_timer(size_t index, int milliseconds)
{
    ev_init(&timers[index], on_time);
    library_restart_timer(index, milliseconds);
}

void library_restart_timer(size_t index, int milliseconds)
{
    timers[index].repeat = milliseconds * 1e-3;
    ev_timer_again(loop, &timers[index]);
}

void library_watch(size_t index, int fd)
{
    ev_io_init(&watchers[index], on_readable, fd, EV_READ);
    ev_io_start(loop, &watchers[index]);
}

void library_poll(void)
{
    ev_run(loop, EVRUN_NOWAIT);
}

void library_wait(void)
{
    ev_run(loop, EVRUN_ONCE);
}
