/* A thread that does blocking I/O on a descriptor and passes the bytes through a socket pair. */
#ifndef UTIL_IO_THREAD_H
#define UTIL_IO_THREAD_H

#include <stdbool.h>

struct io_thread;

/* Starts reading or writing fd, and stores the caller's non-blocking end of the pair in *ours.
 * The thread closes its end when it is done: at fd's EOF, on an error, when fd's reader leaves,
 * or once it has written all that came before a shutdown of *ours. It then closes an fd that it
 * wrote, unless that is stderr. NULL with errno set on failure. */
struct io_thread *io_thread_start(int fd, bool writes, int *ours);

/* The errno that stopped the thread, or 0. */
int io_thread_error(const struct io_thread *thread);

/* Whether a reading thread has found input that is still on its way to the pair. */
bool io_thread_holds_input(const struct io_thread *thread);

/* Does not wait for the thread. */
void io_thread_release(struct io_thread *thread);

#endif
