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

struct descriptor_limit descriptors_raise(void)
{
    struct descriptor_limit limit;

    getrlimit(RLIMIT_NOFILE, &limit.inherited);
    struct rlimit raised = limit.inherited;
    raised.rlim_cur = size_min(raised.rlim_max, DESCRIPTORS_MAX);
    /* macOS refuses more than its own cap, whatever the hard limit says. */
    while (raised.rlim_cur > limit.inherited.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) != 0)
        raised.rlim_cur /= 2;
    getrlimit(RLIMIT_NOFILE, &raised);
    limit.usable = (long)size_min(
        raised.rlim_cur, strcmp(aeGetApiName(), "select") == 0 ? FD_SETSIZE : DESCRIPTORS_MAX);
    return limit;
}

void descriptors_restore(const struct descriptor_limit *limit)
{
    setrlimit(RLIMIT_NOFILE, &limit->inherited);
}

unsigned descriptors_pipes(const struct descriptor_limit *limit, long loops)
{
    const size_t all = size_min((size_t)limit->usable / DESCRIPTORS_PER_PIPE, PIPES_MAX);

    return (unsigned)((all + (size_t)loops - 1) / (size_t)loops);
}

long descriptors_spare(const struct descriptor_limit *limit, long loops,
                       struct fd_heritage *heritage)
{
    const size_t reserve = size_min((size_t)limit->usable / RESERVE_SHARE, RESERVE_MAX);
    const long open =
        fd_survey((long)size_min(limit->inherited.rlim_max, DESCRIPTORS_MAX), heritage);

    return limit->usable - open - (long)reserve - (loops > 1 ? loops * DESCRIPTORS_PER_LOOP : 0) -
           2 * loops * descriptors_pipes(limit, loops);
}
