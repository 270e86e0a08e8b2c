/* A thread that does blocking I/O on a descriptor and passes the bytes through a socket pair. */
#ifndef UTIL_COURIER_H
#define UTIL_COURIER_H

#include <stdbool.h>

struct courier;

/* Starts reading or writing fd, and stores the caller's non-blocking end of the pair in *ours.
 * The thread closes its end when it is done: at fd's EOF, on an error, when fd's reader leaves,
 * or once it has written all that came before a shutdown of *ours. It then closes an fd that it
 * wrote, unless that is stderr. NULL with errno set on failure. */
struct courier *courier_start(int fd, bool writes, int *ours);

/* The errno that stopped the thread, or 0. */
int courier_error(const struct courier *courier);

/* Whether a reading courier has ever found input, which may still be on its way to the pair. */
bool courier_has_read(const struct courier *courier);

/* Does not wait for the thread. */
void courier_release(struct courier *courier);

#endif
