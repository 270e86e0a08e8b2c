#include "util/stdio_fd.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/fd.h"

bool stdio_fd_fill_gaps(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        const int flags = fcntl(fd, F_GETFL);
        const bool unusable = flags < 0 || (fd == STDIN_FILENO && (flags & O_ACCMODE) == O_WRONLY);

        if (unusable && !fd_point_at_null(fd))
            return false;
    }
    return true;
}

#ifdef HAVE_PROC_REOPEN

/* Of inputs, only anonymous pipes qualify: a reopened FIFO can miss its EOF, and a terminal needs
 * the I/O thread's patience while the job is in the background. Reopening the master side of a
 * terminal would make a new one. */
static int reopen(int original)
{
    const bool reads = original == STDIN_FILENO;
    char path[32];
    char target[32] = "";

    snprintf(path, sizeof path, "/proc/self/fd/%d", original);
    if (readlink(path, target, sizeof target - 1) < 0 || strstr(target, "ptmx") != NULL)
        return -1;
    if (reads ? strncmp(target, "pipe:", strlen("pipe:")) != 0
              : (fcntl(original, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return -1;
    return open(path, (reads ? O_RDONLY : O_WRONLY) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

#else

static int reopen(int original)
{
    return -1;
}

#endif

static bool never_waits(const struct stat *status)
{
    struct stat device;

    if (!S_ISCHR(status->st_mode))
        return !S_ISFIFO(status->st_mode);
    return (stat("/dev/null", &device) == 0 && device.st_rdev == status->st_rdev) ||
           (stat("/dev/zero", &device) == 0 && device.st_rdev == status->st_rdev);
}

bool stdio_fd_open(struct stdio_fd *file, int original)
{
    struct stat status;

    *file = (struct stdio_fd){.original = original, .fd = original, .way = STDIO_FD_FILE};
    if (fstat(original, &status) != 0)
        return false;
    if (S_ISSOCK(status.st_mode))
        file->way = STDIO_FD_SOCKET;
    if (S_ISSOCK(status.st_mode) || never_waits(&status))
        return true;
    file->is_terminal = isatty(original);
    file->way = STDIO_FD_REOPENED;
    file->fd = file->is_terminal || S_ISFIFO(status.st_mode) ? reopen(original) : -1;
    if (file->fd >= 0)
        return true;
    file->way = STDIO_FD_THREAD;
    file->io_thread = io_thread_start(original, original != STDIN_FILENO, &file->fd);
    return file->io_thread != NULL;
}

/* An I/O thread that failed looks like one that finished; this tells them apart. */
static ssize_t check_io_thread(const struct stdio_fd *file, ssize_t result)
{
    if (result > 0 || file->io_thread == NULL || io_thread_error(file->io_thread) == 0)
        return result;
    errno = io_thread_error(file->io_thread);
    return -1;
}

ssize_t stdio_fd_read(const struct stdio_fd *file, void *data, size_t size)
{
    if (file->way == STDIO_FD_SOCKET)
        return recv(file->fd, data, size, MSG_DONTWAIT);
    const ssize_t result = read(file->fd, data, size);
    return result == 0 ? check_io_thread(file, result) : result;
}

/* macOS ignores MSG_DONTWAIT here, but a socket that polls writable takes its low-water mark. */
static ssize_t send_without_waiting(int fd, const void *data, size_t size)
{
#ifdef __APPLE__
    if (fd_poll(fd, POLLOUT, 0) == 0) {
        errno = EAGAIN;
        return -1;
    }
    if (fd_option(fd, SO_TYPE) == SOCK_STREAM)
        size = size_min(size, (size_t)fd_option(fd, SO_SNDLOWAT));
#endif
    return send(fd, data, size, MSG_DONTWAIT);
}

ssize_t stdio_fd_write(const struct stdio_fd *file, const void *data, size_t size)
{
    if (file->way == STDIO_FD_SOCKET)
        return send_without_waiting(file->fd, data, size);
    return check_io_thread(file, write(file->fd, data, size));
}

/* Input moves through the three places in the order in which they are asked. */
bool stdio_fd_has_input(const struct stdio_fd *file)
{
    return fd_poll(file->original, POLLIN, 0) != 0 ||
           (file->io_thread != NULL &&
            (io_thread_holds_input(file->io_thread) || fd_poll(file->fd, POLLIN, 0) != 0));
}

/* Some file systems report a failed write only at a close, which dup2 would hide. */
static bool close_output(struct stdio_fd *file)
{
    const int copy = fcntl(file->original, F_DUPFD_CLOEXEC, 0);

    if (file->way == STDIO_FD_REOPENED)
        close(file->fd);
    file->fd = -1;
    return (copy < 0 || close(copy) == 0) && fd_point_at_null(file->original);
}

bool stdio_fd_end_output(struct stdio_fd *file)
{
    char nothing;

    if (file->fd < 0)
        return true;
    if (file->way != STDIO_FD_THREAD)
        return close_output(file);
    shutdown(file->fd, SHUT_WR);
    return check_io_thread(file, read(file->fd, &nothing, 1)) == 0;
}

void stdio_fd_close(struct stdio_fd *file)
{
    if (file->fd != file->original)
        fd_close(&file->fd);
    if (file->io_thread != NULL)
        io_thread_release(file->io_thread);
    file->io_thread = NULL;
}
