/* The wire is a pair of sockets, each of which sends SIGKILL when the other closes. A dying
 * process's descriptors are released by their numbers, upwards or downwards as the kernel's version
 * has it, so one end lies on either side of the guarded descriptor. PR_SET_PDEATHSIG would come
 * after all of them, and to one process only. */
#include "util/tripwire.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "util/fd.h"

#ifdef __linux__

/* Gives *low the lower of the two numbers. */
static bool put_in_order(int *low, int *high)
{
    const int lower = *high;
    const int higher = *low;

    if (higher < lower)
        return true;
    int copy = fcntl(higher, F_DUPFD_CLOEXEC, 0);
    const bool is_swapped =
        copy >= 0 && dup3(lower, higher, O_CLOEXEC) >= 0 && dup3(copy, lower, O_CLOEXEC) >= 0;
    fd_close(&copy);
    *low = lower;
    *high = higher;
    return is_swapped;
}

bool tripwire_lay(struct tripwire *wire, int *guarded)
{
    int *ends = wire->ends;

    wire->is_laid = fd_socketpair(ends);
    return wire->is_laid && put_in_order(&ends[0], &ends[1]) && put_in_order(&ends[0], guarded) &&
           put_in_order(guarded, &ends[1]);
}

void tripwire_arm(const struct tripwire *wire, pid_t group)
{
    for (int i = 0; wire->is_laid && i < TRIPWIRE_DESCRIPTORS; i++) {
        fcntl(wire->ends[i], F_SETOWN, -group);
        fcntl(wire->ends[i], F_SETSIG, SIGKILL);
        fcntl(wire->ends[i], F_SETFL, O_ASYNC);
    }
}

/* A command that is just starting has copies of both ends, so either may be the last to close. */
void tripwire_remove(struct tripwire *wire)
{
    if (!wire->is_laid)
        return;
    fcntl(wire->ends[0], F_SETOWN, 0);
    fcntl(wire->ends[1], F_SETOWN, 0);
    fd_close(&wire->ends[0]);
    fd_close(&wire->ends[1]);
    wire->is_laid = false;
}

#else

bool tripwire_lay(struct tripwire *wire, int *guarded)
{
    return true;
}

void tripwire_arm(const struct tripwire *wire, pid_t group)
{
}

void tripwire_remove(struct tripwire *wire)
{
}

#endif
