#include "ae/ae.h"

#include "library.h"

static aeEventLoop *loop;
static long long *ids;

static int on_time(aeEventLoop *from, long long id, void *data)
{
    race_fail("a timer expired");
}

static void on_readable(aeEventLoop *from, int fd, void *id, int mask)
{
    race_on_readable((size_t)((long long *)id - ids));
}

void library_open(size_t count)
{
    ids = race_array(count, sizeof *ids);
    loop = aeCreateEventLoop(0);
    if (loop == NULL)
        race_fail("can't make a loop");
}

void library_start_timer(size_t index, int milliseconds)
{
    ids[index] = aeCreateTimeEvent(loop, milliseconds, on_time, &ids[index], NULL);
}

void library_restart_timer(size_t index, int milliseconds)
{
    if (aeDeleteTimeEvent(loop, ids[index]) != AE_OK)
        race_fail("a timer was lost");
    library_start_timer(index, milliseconds);
}

void library_watch(size_t index, int fd)
{
    if (aeCreateFileEvent(loop, fd, AE_READABLE, on_readable, &ids[index]) != AE_OK)
        race_fail("can't watch a socket");
}

void library_poll(void)
{
    aeProcessEvents(loop, AE_ALL_EVENTS | AE_DONT_WAIT);
}

void library_wait(void)
{
    aeProcessEvents(loop, AE_ALL_EVENTS);
}
