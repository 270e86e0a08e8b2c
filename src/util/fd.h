/* Descriptors. Every one made here is closed on exec. Failures leave errno set. */
#ifndef UTIL_FD_H
#define UTIL_FD_H

#include <errno.h>
#include <stdbool.h>

#include "util/ip.h"

/* Where a descriptor is made first and closed on exec only then, no process may start in between.
 * Whoever starts one does it between these two calls. */
void fd_pause_creation(void);
void fd_resume_creation(void);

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

/* The bytes in a pipe, asked at either end, or 0. */
int fd_unread(int fd);

/* Closes *fd unless it is -1, sets it to -1, and leaves errno alone. */
void fd_close(int *fd);

/* Whether closing the TCP socket resets its peer, also when the process is killed. */
void fd_set_resetting(int fd, bool resets);

/* As fd_close, but the peer of a TCP socket gets a reset. */
void fd_reset(int *fd);

/* Points fd at /dev/null, which closes it without freeing its number. */
bool fd_point_at_null(int fd);

/* No parent leaves descriptors higher than this, and a limit can be a billion. */
enum { FD_INHERITED_MAX = 65536 };

/* Counts the open descriptors below limit, before any thread starts. Those that are not
 * close-on-exec were inherited: they are noted for fd_is_inherited and, past stderr, made so. */
long fd_survey(long limit);

bool fd_is_inherited(int fd);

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
