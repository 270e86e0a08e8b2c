#include <uv.h>

#include "library.h"

static uv_loop_t loop;
static uv_timer_t *timers;
static uv_poll_t *watchers;

static void on_time(uv_timer_t *timer)
{
    race_fail("a timer expired");
}

static void on_readable(uv_poll_t *watcher, int status, int events)
{
    race_on_readable((size_t)(watcher - watchers));
}

void library_open(size_t count)
{
    timers = race_array(count, sizeof *timers);
    watchers = race_array(count, sizeof *watchers);
    if (uv_loop_init(&loop) != 0)
        race_fail("can't make a loop");
}

void library_start_timer(size_t index, int milliseconds)
{
    uv_timer_init(&loop, &timers[index]);
    library_restart_timer(index, milliseconds);
}

void library_restart_timer(size_t index, int milliseconds)
{
    uv_timer_start(&timers[index], on_time, (uint64_t)milliseconds, 0);
}

void library_watch(size_t index, int fd)
{
    if (uv_poll_init(&loop, &watchers[index], fd) != 0 ||
        uv_poll_start(&watchers[index], UV_READABLE, on_readable) != 0)
        race_fail("can't watch a socket");
}

void library_poll(void)
{
    uv_run(&loop, UV_RUN_NOWAIT);
}

void library_wait(void)
{
    uv_run(&loop, UV_RUN_ONCE);
}
