#include "util/fd.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/list.h"

bool fd_set_nonblocking(int fd)
{
    return fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) == 0;
}

static bool seal(int fd)
{
    return fcntl(fd, F_SETFD, FD_CLOEXEC) == 0;
}

#ifdef HAVE_ATOMIC_CLOEXEC

void fd_pause_creation(void)
{
}

void fd_resume_creation(void)
{
}

int fd_socket(int family, int type)
{
    return socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

int fd_accept(int listener, union ip *peer)
{
    socklen_t size = sizeof *peer;

    peer->any.sa_family = AF_UNSPEC;
    return accept4(listener, &peer->any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

bool fd_pipe(int ends[2])
{
    return pipe2(ends, O_CLOEXEC) == 0;
}

bool fd_socketpair(int ends[2])
{
    return socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
}

#else

static pthread_mutex_t creation = PTHREAD_MUTEX_INITIALIZER;

void fd_pause_creation(void)
{
    pthread_mutex_lock(&creation);
}

void fd_resume_creation(void)
{
    pthread_mutex_unlock(&creation);
}

static int finish_socket(int fd)
{
    if (fd >= 0 && !(seal(fd) && fd_set_nonblocking(fd)))
        fd_close(&fd);
    fd_resume_creation();
    return fd;
}

static bool finish_pair(int result, const int ends[2])
{
    const bool is_sealed = result == 0 && seal(ends[0]) && seal(ends[1]);

    fd_resume_creation();
    return is_sealed;
}

int fd_socket(int family, int type)
{
    fd_pause_creation();
    return finish_socket(socket(family, type, 0));
}

int fd_accept(int listener, union ip *peer)
{
    socklen_t size = sizeof *peer;

    peer->any.sa_family = AF_UNSPEC;
    fd_pause_creation();
    return finish_socket(accept(listener, &peer->any, &size));
}

bool fd_pipe(int ends[2])
{
    fd_pause_creation();
    return finish_pair(pipe(ends), ends);
}

bool fd_socketpair(int ends[2])
{
    fd_pause_creation();
    return finish_pair(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), ends);
}

#endif

bool fd_nonblocking_pipe(int ends[2])
{
    return fd_pipe(ends) && fd_set_nonblocking(ends[0]) && fd_set_nonblocking(ends[1]);
}

bool fd_set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

int fd_option(int fd, int name)
{
    int value = 0;
    socklen_t size = sizeof value;

    return getsockopt(fd, SOL_SOCKET, name, &value, &size) == 0 ? value : -1;
}

int fd_poll(int fd, short events, int timeout_ms)
{
    struct pollfd entry = {.fd = fd, .events = events};

    while (poll(&entry, 1, timeout_ms) < 0 && errno == EINTR)
        continue;
    return entry.revents;
}

int fd_unread(int fd)
{
    int size = 0;

    ioctl(fd, FIONREAD, &size);
    return size;
}

void fd_close(int *fd)
{
    const int error = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = error;
}

void fd_set_resetting(int fd, bool resets)
{
    const struct linger linger = {.l_onoff = resets, .l_linger = 0};

    setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
}

void fd_reset(int *fd)
{
    fd_set_resetting(*fd, true);
    fd_close(fd);
}

bool fd_point_at_null(int fd)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (null == fd)
        return fcntl(fd, F_SETFD, 0) == 0;
    const bool done = null >= 0 && dup2(null, fd) == fd;
    fd_close(&null);
    return done;
}

/* A bit for each descriptor. Static, so that the pages with none set take no memory. */
static uint8_t inherited[FD_INHERITED_MAX / 8];

bool fd_is_inherited(int fd)
{
    return fd < FD_INHERITED_MAX && (inherited[fd / 8] >> fd % 8 & 1) != 0;
}

static bool survey_one(int fd)
{
    const int flags = fcntl(fd, F_GETFD);

    if (flags == 0)
        inherited[fd / 8] |= (uint8_t)(1U << fd % 8);
    if (flags == 0 && fd > STDERR_FILENO)
        seal(fd);
    return flags >= 0;
}

long fd_survey(long limit)
{
    struct pollfd entries[512];
    const int end = limit < FD_INHERITED_MAX ? (int)limit : FD_INHERITED_MAX;
    long open_count = 0;

    for (int fd = 0; fd < end;) {
        nfds_t count = 0;

        while (count < COUNT(entries) && fd < end)
            entries[count++] = (struct pollfd){.fd = fd++};
        poll(entries, count, 0);
        for (nfds_t i = 0; i < count; i++)
            open_count += !(entries[i].revents & POLLNVAL) && survey_one(entries[i].fd);
    }
    return open_count;
}
