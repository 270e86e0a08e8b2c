#include "util/inherited.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/fd.h"

bool inherited_fill_gaps(void)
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
 * the courier's patience while the job is in the background. Reopening the master side of a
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

bool inherited_open(struct inherited *file, int original)
{
    struct stat status;

    *file = (struct inherited){.original = original, .fd = original, .way = INHERITED_FILE};
    if (fstat(original, &status) != 0)
        return false;
    if (S_ISSOCK(status.st_mode))
        file->way = INHERITED_SOCKET;
    if (S_ISSOCK(status.st_mode) || never_waits(&status))
        return true;
    file->is_terminal = isatty(original);
    file->way = INHERITED_REOPENED;
    file->fd = file->is_terminal || S_ISFIFO(status.st_mode) ? reopen(original) : -1;
    if (file->fd >= 0)
        return true;
    file->way = INHERITED_COURIER;
    file->courier = courier_start(original, original != STDIN_FILENO, &file->fd);
    return file->courier != NULL;
}

/* A courier that failed looks like one that finished; this tells them apart. */
static ssize_t check_courier(const struct inherited *file, ssize_t result)
{
    if (result > 0 || file->courier == NULL || courier_error(file->courier) == 0)
        return result;
    errno = courier_error(file->courier);
    return -1;
}

ssize_t inherited_read(const struct inherited *file, void *data, size_t size)
{
    if (file->way == INHERITED_SOCKET)
        return recv(file->fd, data, size, MSG_DONTWAIT);
    const ssize_t result = read(file->fd, data, size);
    return result == 0 ? check_courier(file, result) : result;
}

ssize_t inherited_write(const struct inherited *file, const void *data, size_t size)
{
    if (file->way == INHERITED_SOCKET)
        return send(file->fd, data, size, MSG_DONTWAIT);
    return check_courier(file, write(file->fd, data, size));
}

bool inherited_has_input(const struct inherited *file)
{
    return fd_poll(file->original, POLLIN, 0) != 0 ||
           (file->courier != NULL && courier_has_read(file->courier));
}

/* Some file systems report a failed write only at a close, which dup2 would hide. */
static bool close_output(struct inherited *file)
{
    const int copy = dup(file->original);

    if (file->way == INHERITED_REOPENED)
        close(file->fd);
    file->fd = -1;
    return (copy < 0 || close(copy) == 0) && fd_point_at_null(file->original);
}

bool inherited_end_output(struct inherited *file)
{
    char nothing;

    if (file->fd < 0)
        return true;
    if (file->way == INHERITED_FILE || file->way == INHERITED_REOPENED)
        return close_output(file);
    shutdown(file->fd, SHUT_WR);
    return file->way == INHERITED_SOCKET || check_courier(file, read(file->fd, &nothing, 1)) == 0;
}

void inherited_close(struct inherited *file)
{
    if (file->fd != file->original)
        fd_close(&file->fd);
    if (file->courier != NULL)
        courier_release(file->courier);
    file->courier = NULL;
}
