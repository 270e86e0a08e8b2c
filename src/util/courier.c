#include "util/courier.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/thread.h"

enum { CHUNK = 128 * 1024, BACKGROUND_RETRY_MS = 100 };

struct courier {
    int fd;
    int pair;
    atomic_int error;
    atomic_bool has_read;
    atomic_uint references;
    char chunk[CHUNK];
};

static bool write_all(int fd, const char *data, size_t size)
{
    while (size > 0) {
        const ssize_t written = write(fd, data, size);

        if (written >= 0) {
            data += written;
            size -= (size_t)written;
        } else if (fd_would_block(errno)) {
            fd_poll(fd, POLLOUT, -1);
        } else {
            return false;
        }
    }
    return true;
}

/* With SIGTTIN blocked, a background job's read of its terminal fails instead of stopping it. */
static bool is_in_background(int fd, int error)
{
    const pid_t foreground = error == EIO ? tcgetpgrp(fd) : -1;

    return foreground > 0 && foreground != getpgrp();
}

static void *finish(struct courier *courier, int error)
{
    courier->error = error;
    /* Only a close frees the queue, without which select never finds the owner's end writable. */
    fd_close(&courier->pair);
    courier_release(courier);
    return NULL;
}

static void *carry_in(void *data)
{
    struct courier *courier = data;

    for (;;) {
        fd_poll(courier->fd, POLLIN, -1);
        courier->has_read = true;
        const ssize_t size = read(courier->fd, courier->chunk, CHUNK);
        const int error = errno;

        if (size == 0 || (size > 0 && !write_all(courier->pair, courier->chunk, (size_t)size)))
            return finish(courier, 0);
        if (size > 0 || fd_would_block(error))
            continue;
        if (!is_in_background(courier->fd, error))
            return finish(courier, error);
        poll(NULL, 0, BACKGROUND_RETRY_MS);
    }
}

/* False if the reader of the descriptor left while there was nothing to write. */
static bool await_output(const struct courier *courier)
{
    struct pollfd entries[] = {{.fd = courier->pair, .events = POLLIN}, {.fd = courier->fd}};

    poll(entries, 2, -1);
    return entries[0].revents != 0 || !(entries[1].revents & (POLLERR | POLLHUP));
}

static void *carry_out(void *data)
{
    struct courier *courier = data;
    ssize_t size = 0;

    do {
        /* Once the reader has left the owner's writes fail; any that slipped in is still read, and
         * fails. */
        if (!await_output(courier)) {
            if (fd_unread(courier->fd) > 0)
                return finish(courier, EPIPE);
            shutdown(courier->pair, SHUT_RD);
        }
        size = read(courier->pair, courier->chunk, CHUNK);
        if (size > 0 && !write_all(courier->fd, courier->chunk, (size_t)size))
            return finish(courier, errno);
    } while (size > 0);
    if (courier->fd != STDERR_FILENO)
        fd_point_at_null(courier->fd);
    return finish(courier, 0);
}

struct courier *courier_start(int fd, bool writes, int *ours)
{
    struct courier *courier = calloc(1, sizeof *courier);
    int ends[2] = {-1, -1};

    if (courier != NULL && fd_socketpair(ends) && fd_set_nonblocking(ends[0])) {
        courier->fd = fd;
        courier->pair = ends[1];
        courier->references = 2;
        *ours = ends[0];
        if (thread_start(NULL, writes ? carry_out : carry_in, courier))
            return courier;
    }
    *ours = -1;
    fd_close(&ends[0]);
    fd_close(&ends[1]);
    free(courier);
    return NULL;
}

int courier_error(const struct courier *courier)
{
    return courier->error;
}

bool courier_has_read(const struct courier *courier)
{
    return courier->has_read;
}

void courier_release(struct courier *courier)
{
    if (--courier->references == 0)
        free(courier);
}
