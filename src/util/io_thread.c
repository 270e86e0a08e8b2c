#include "util/io_thread.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/thread.h"

enum { CHUNK = 128 * 1024, BACKGROUND_RETRY_MS = 100 };

struct io_thread {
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

static void *finish(struct io_thread *io_thread, int error)
{
    io_thread->error = error;
    /* Only a close frees the queue, without which select never finds the owner's end writable. */
    fd_close(&io_thread->pair);
    io_thread_release(io_thread);
    return NULL;
}

static void *copy_input(void *data)
{
    struct io_thread *io_thread = data;

    for (;;) {
        fd_poll(io_thread->fd, POLLIN, -1);
        io_thread->has_read = true;
        const ssize_t size = read(io_thread->fd, io_thread->chunk, CHUNK);
        const int error = errno;

        if (size == 0 || (size > 0 && !write_all(io_thread->pair, io_thread->chunk, (size_t)size)))
            return finish(io_thread, 0);
        if (size > 0 || fd_would_block(error))
            continue;
        if (!is_in_background(io_thread->fd, error))
            return finish(io_thread, error);
        poll(NULL, 0, BACKGROUND_RETRY_MS);
    }
}

/* False if the reader of the descriptor left while there was nothing to write. */
static bool await_output(const struct io_thread *io_thread)
{
    struct pollfd entries[] = {{.fd = io_thread->pair, .events = POLLIN}, {.fd = io_thread->fd}};

    poll(entries, 2, -1);
    return entries[0].revents != 0 || !(entries[1].revents & (POLLERR | POLLHUP));
}

static void *copy_output(void *data)
{
    struct io_thread *io_thread = data;
    ssize_t size = 0;

    do {
        /* Once the reader has left the owner's writes fail; any that slipped in is still read, and
         * fails. */
        if (!await_output(io_thread)) {
            if (fd_unread(io_thread->fd) > 0)
                return finish(io_thread, EPIPE);
            shutdown(io_thread->pair, SHUT_RD);
        }
        size = read(io_thread->pair, io_thread->chunk, CHUNK);
        if (size > 0 && !write_all(io_thread->fd, io_thread->chunk, (size_t)size))
            return finish(io_thread, errno);
    } while (size > 0);
    if (io_thread->fd != STDERR_FILENO)
        fd_point_at_null(io_thread->fd);
    return finish(io_thread, 0);
}

struct io_thread *io_thread_start(int fd, bool writes, int *ours)
{
    struct io_thread *io_thread = calloc(1, sizeof *io_thread);
    int ends[2] = {-1, -1};

    if (io_thread != NULL && fd_socketpair(ends) && fd_set_nonblocking(ends[0])) {
        io_thread->fd = fd;
        io_thread->pair = ends[1];
        io_thread->references = 2;
        *ours = ends[0];
        if (thread_start(NULL, writes ? copy_output : copy_input, io_thread))
            return io_thread;
    }
    *ours = -1;
    fd_close(&ends[0]);
    fd_close(&ends[1]);
    free(io_thread);
    return NULL;
}

int io_thread_error(const struct io_thread *io_thread)
{
    return io_thread->error;
}

bool io_thread_has_read(const struct io_thread *io_thread)
{
    return io_thread->has_read;
}

void io_thread_release(struct io_thread *io_thread)
{
    if (--io_thread->references == 0)
        free(io_thread);
}
