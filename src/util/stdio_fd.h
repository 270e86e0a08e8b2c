/* Non-blocking use of stdin, stdout and stderr. Their flags are shared with the shell and other
 * processes, so O_NONBLOCK is never set on them. */
#ifndef UTIL_STDIO_FD_H
#define UTIL_STDIO_FD_H

#include <stdbool.h>
#include <sys/types.h>

#include "util/io_thread.h"

enum stdio_fd_way {
    STDIO_FD_FILE,     /* used as it is: files and /dev/null never keep anyone waiting */
    STDIO_FD_SOCKET,   /* used with MSG_DONTWAIT */
    STDIO_FD_REOPENED, /* a pipe or terminal, opened again with flags of our own */
    STDIO_FD_THREAD,   /* anything else: a thread does the blocking */
};

struct stdio_fd {
    int original;
    int fd; /* the one to poll */
    enum stdio_fd_way way;
    struct io_thread *io_thread;
    bool is_terminal;
};

/* Points each of descriptors 0 to 2 that is closed at /dev/null, so that no socket gets its
 * number. So too a stdin that is only open for writing. */
bool stdio_fd_fill_gaps(void);

/* Reads stdin, and writes the others. False with errno set on failure. */
bool stdio_fd_open(struct stdio_fd *file, int original);

/* As read and write on a non-blocking descriptor. */
ssize_t stdio_fd_read(const struct stdio_fd *file, void *data, size_t size);
ssize_t stdio_fd_write(const struct stdio_fd *file, const void *data, size_t size);

/* Whether a read would find data or EOF, now or in a moment. */
bool stdio_fd_has_input(const struct stdio_fd *file);

/* Closes our hold on the output, so that its reader sees EOF unless another process writes to it
 * too. Fails with EAGAIN while an I/O thread still has bytes to write: call again once fd is
 * readable. May close fd, and then sets it to -1. */
bool stdio_fd_end_output(struct stdio_fd *file);

/* Leaves the original open. */
void stdio_fd_close(struct stdio_fd *file);

#endif
