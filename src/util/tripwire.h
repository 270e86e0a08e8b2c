/* Has the kernel kill a process group if we are killed, before the group can see that one of our
 * descriptors has closed. Only Linux can; elsewhere a tripwire does nothing. */
#ifndef UTIL_TRIPWIRE_H
#define UTIL_TRIPWIRE_H

#include <stdbool.h>
#include <sys/types.h>

#ifdef __linux__
enum { TRIPWIRE_DESCRIPTORS = 2 };
#else
enum { TRIPWIRE_DESCRIPTORS = 0 };
#endif

/* Starts out zeroed. */
struct tripwire {
    int ends[2];
    bool is_laid;
};

/* *guarded may get another number. A failure leaves errno set, and the wire to be removed. */
bool tripwire_lay(struct tripwire *wire, int *guarded);

void tripwire_arm(const struct tripwire *wire, pid_t group);

/* Harms nobody. */
void tripwire_remove(struct tripwire *wire);

#endif
