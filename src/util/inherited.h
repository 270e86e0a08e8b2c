/* Non-blocking use of stdin, stdout and stderr. Their flags are shared with the shell and other
 * processes, so O_NONBLOCK is never set on them. */
#ifndef UTIL_INHERITED_H
#define UTIL_INHERITED_H

#include <stdbool.h>
#include <sys/types.h>

#include "util/courier.h"

enum inherited_way {
    INHERITED_FILE,     /* used as it is: files and /dev/null never keep anyone waiting */
    INHERITED_SOCKET,   /* used with MSG_DONTWAIT */
    INHERITED_REOPENED, /* a pipe or terminal, opened again with flags of our own */
    INHERITED_COURIER,  /* anything else: a thread does the blocking */
};

struct inherited {
    int original;
    int fd; /* the one to poll */
    enum inherited_way way;
    struct courier *courier;
    bool is_terminal;
};

/* Points each of descriptors 0 to 2 that is closed at /dev/null, so that no socket gets its
 * number. So too a stdin that is only open for writing. */
bool inherited_fill_gaps(void);

/* Reads stdin, and writes the others. False with errno set on failure. */
bool inherited_open(struct inherited *file, int original);

/* As read and write on a non-blocking descriptor. */
ssize_t inherited_read(const struct inherited *file, void *data, size_t size);
ssize_t inherited_write(const struct inherited *file, const void *data, size_t size);

/* Whether a read would find data or EOF. A courier counts once it has ever found either. */
bool inherited_has_input(const struct inherited *file);

/* Lets the reader see EOF. Fails with EAGAIN while a courier still has bytes to write: call again
 * once fd is readable. May close fd, and then sets it to -1. */
bool inherited_end_output(struct inherited *file);

/* Leaves the original open. */
void inherited_close(struct inherited *file);

#endif
