#include "server/descriptors.h"

#include <string.h>
#include <sys/select.h>

#include "ae/ae.h"

/* Commands inherit the limit, and some walk through all of it. */
enum { DESCRIPTORS_MAX = 1024 * 1024 };

/* Linux lets a user have 64 large pipes by default, and other programs need some too. */
enum { PIPES_MAX = 32, DESCRIPTORS_PER_PIPE = 64 };

/* A thread's poller, and its mailbox. */
enum { DESCRIPTORS_PER_LOOP = 3 };

/* For lookups, a reload, stderr, and the moment in which a command starts. */
enum { RESERVE_MAX = 32, RESERVE_SHARE = 8 };

static long at_most(long value, long limit)
{
    return value < limit ? value : limit;
}

static rlim_t capped(rlim_t limit)
{
    return limit < DESCRIPTORS_MAX ? limit : DESCRIPTORS_MAX;
}

struct descriptor_limit descriptors_raise(void)
{
    struct descriptor_limit limit;

    getrlimit(RLIMIT_NOFILE, &limit.inherited);
    struct rlimit raised = {capped(limit.inherited.rlim_max), limit.inherited.rlim_max};
    /* macOS refuses more than its own cap, whatever the hard limit says. */
    while (raised.rlim_cur > limit.inherited.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) != 0)
        raised.rlim_cur /= 2;
    getrlimit(RLIMIT_NOFILE, &raised);
    limit.usable = (long)capped(raised.rlim_cur);
    if (strcmp(aeGetApiName(), "select") == 0)
        limit.usable = at_most(limit.usable, FD_SETSIZE);
    return limit;
}

void descriptors_restore(const struct descriptor_limit *limit)
{
    setrlimit(RLIMIT_NOFILE, &limit->inherited);
}

unsigned descriptors_pipes(const struct descriptor_limit *limit, long loops)
{
    return (unsigned)((at_most(limit->usable / DESCRIPTORS_PER_PIPE, PIPES_MAX) + loops - 1) /
                      loops);
}

long descriptors_of_loop(const struct descriptor_limit *limit, long loops)
{
    return 2L * descriptors_pipes(limit, loops) + (loops > 1 ? DESCRIPTORS_PER_LOOP : 0);
}

long descriptors_spare(const struct descriptor_limit *limit, long loops)
{
    const long open = fd_survey((long)capped(limit->inherited.rlim_max));
    const long for_loops = loops * descriptors_of_loop(limit, loops);

    return limit->usable - open - for_loops - at_most(limit->usable / RESERVE_SHARE, RESERVE_MAX);
}
