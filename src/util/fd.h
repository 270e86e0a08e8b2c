/* Descriptors. Every one made here is closed on exec. Failures leave errno set. */
#ifndef UTIL_FD_H
#define UTIL_FD_H

#include <errno.h>
#include <stdbool.h>

#include "util/ip.h"

/* Both are non-blocking, or -1. */
int fd_socket(int family, int type);
int fd_accept(int listener, union ip *peer);

/* These block, until fd_set_nonblocking. */
bool fd_pipe(int ends[2]);
bool fd_socketpair(int ends[2]);

/* Both ends are non-blocking. */
bool fd_nonblocking_pipe(int ends[2]);

bool fd_set_nonblocking(int fd);
bool fd_set_option(int fd, int level, int name, int value);

/* An integer option at SOL_SOCKET, or -1. */
int fd_option(int fd, int name);

/* Waits up to timeout_ms (-1: for ever) and returns what poll reports. */
int fd_poll(int fd, short events, int timeout_ms);

/* Closes *fd unless it is -1, sets it to -1, and leaves errno alone. */
void fd_close(int *fd);

/* Makes the coming close of a TCP socket a reset. */
void fd_reset_on_close(int fd);

/* Points fd at /dev/null, which closes it without freeing its number. */
bool fd_point_at_null(int fd);

/* Marks all open descriptors past stderr and below limit close-on-exec, and counts all open ones.
 */
long fd_seal_and_count(long limit);

static inline bool fd_would_block(int error)
{
    return error == EAGAIN || error == EINTR;
}

/* The process or the system is short of something that may soon be free again. */
static inline bool fd_is_shortage(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM;
}

#endif
