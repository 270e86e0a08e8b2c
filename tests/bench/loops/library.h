/* What the races ask of an event library. Each file here but main.c answers for one, in the fastest
 * way that its manual offers. Timers and watchers are numbered from 0, and no timer may expire. */
#ifndef BENCH_LOOPS_LIBRARY_H
#define BENCH_LOOPS_LIBRARY_H

#include <stddef.h>

/* Makes the loop, with room for this many timers and as many watchers. */
void library_open(size_t count);
void library_start_timer(size_t index, int milliseconds);
void library_restart_timer(size_t index, int milliseconds);
/* Has race_on_readable called while the descriptor is readable. */
void library_watch(size_t index, int fd);
/* One turn that doesn't wait, and one that waits for an event. */
void library_poll(void);
void library_wait(void);

/* These are main.c's. */
void race_on_readable(size_t index);
void *race_array(size_t items, size_t size);
_Noreturn void race_fail(const char *why);

#endif
