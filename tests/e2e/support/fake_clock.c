/* A calendar clock for LD_PRELOAD that runs ahead by as many seconds as the file $FAKE_CLOCK has
 * bytes. The monotonic clock is left alone. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    const char *path = clock == CLOCK_REALTIME ? getenv("FAKE_CLOCK") : NULL;
    struct stat status;

    if (syscall(SYS_clock_gettime, clock, now) != 0)
        return -1;
    if (path != NULL && stat(path, &status) == 0)
        now->tv_sec += status.st_size;
    return 0;
}

int gettimeofday(struct timeval *restrict result, void *restrict zone)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    *result = (struct timeval){.tv_sec = now.tv_sec, .tv_usec = now.tv_nsec / 1000};
    return 0;
}

time_t time(time_t *result)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    if (result != NULL)
        *result = now.tv_sec;
    return now.tv_sec;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
