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
    atomic_bool holds_input;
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

static void *finish(struct io_thread *thread, int error)
{
    thread->error = error;
    /* Only a close frees the queue, without which select never finds the owner's end writable. */
    fd_close(&thread->pair);
    io_thread_release(thread);
    return NULL;
}

static void *copy_input(void *data)
{
    struct io_thread *thread = data;

    for (;;) {
        thread->holds_input = false;
        fd_poll(thread->fd, POLLIN, -1);
        thread->holds_input = true;
        const ssize_t size = read(thread->fd, thread->chunk, CHUNK);
        const int error = errno;

        if (size == 0 || (size > 0 && !write_all(thread->pair, thread->chunk, (size_t)size)))
            return finish(thread, 0);
        if (size > 0 || fd_would_block(error))
            continue;
        if (!is_in_background(thread->fd, error))
            return finish(thread, error);
        poll(NULL, 0, BACKGROUND_RETRY_MS);
    }
}

/* False if the reader of the descriptor left while there was nothing to write. */
static bool await_output(const struct io_thread *thread)
{
    struct pollfd entries[] = {{.fd = thread->pair, .events = POLLIN}, {.fd = thread->fd}};

    poll(entries, 2, -1);
    return entries[0].revents != 0 || !(entries[1].revents & (POLLERR | POLLHUP));
}

static void *copy_output(void *data)
{
    struct io_thread *thread = data;
    ssize_t size = 0;

    do {
        /* Once the reader has left the owner's writes fail; any that slipped in is still read, and
         * fails. */
        if (!await_output(thread)) {
            if (fd_unread(thread->fd) > 0)
                return finish(thread, EPIPE);
            shutdown(thread->pair, SHUT_RD);
        }
        size = read(thread->pair, thread->chunk, CHUNK);
        if (size > 0 && !write_all(thread->fd, thread->chunk, (size_t)size))
            return finish(thread, errno);
    } while (size > 0);
    if (thread->fd != STDERR_FILENO)
        fd_point_at_null(thread->fd);
    return finish(thread, 0);
}

struct io_thread *io_thread_start(int fd, bool writes, int *ours)
{
    struct io_thread *thread = calloc(1, sizeof *thread);
    int ends[2] = {-1, -1};

    if (thread != NULL && fd_socketpair(ends) && fd_set_nonblocking(ends[0])) {
        thread->fd = fd;
        thread->pair = ends[1];
        thread->references = 2;
        *ours = ends[0];
        if (thread_start(NULL, writes ? copy_output : copy_input, thread))
            return thread;
    }
    *ours = -1;
    fd_close(&ends[0]);
    fd_close(&ends[1]);
    free(thread);
    return NULL;
}

int io_thread_error(const struct io_thread *thread)
{
    return thread->error;
}

bool io_thread_holds_input(const struct io_thread *thread)
{
    return thread->holds_input;
}

void io_thread_release(struct io_thread *thread)
{
    if (--thread->references == 0)
        free(thread);
}
