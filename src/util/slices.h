/* Long work on a loop's thread, done a few milliseconds at a time so that traffic goes on. */
#ifndef UTIL_SLICES_H
#define UTIL_SLICES_H

#include "util/timer.h"

struct slices {
    struct timer timer;
    /* Does a little. Returns 0 to go on, a time to pause for, or FOREVER when all is done. */
    usec (*step)(struct slices *slices);
};

void slices_init(struct slices *slices, struct timers *timers, usec (*step)(struct slices *slices));

/* Does the first slice now, and the others in later turns. */
void slices_run(struct slices *slices);

/* Does all that is left now, without its pauses. */
void slices_finish(struct slices *slices);

#endif
