#include "net/unix_path.h"

#include <sys/stat.h>
#include <unistd.h>

#include "util/fd.h"

/* A datagram socket does the asking, since a live listener would take a stream for a client. */
static bool is_dead_socket(const char *path)
{
    struct socket_address address;
    int probe = fd_socket(AF_UNIX, SOCK_DGRAM);
    const bool refused = probe >= 0 && socket_address_from_path(&address, path) &&
                         connect(probe, &address.ip.any, address.size) != 0 &&
                         errno == ECONNREFUSED;

    fd_close(&probe);
    return refused;
}

bool unix_path_remove_dead(const char *path)
{
    struct stat status;

    errno = EADDRINUSE;
    if (path[0] == '@' || lstat(path, &status) != 0)
        return false;
    if (S_ISSOCK(status.st_mode) && is_dead_socket(path))
        return unlink(path) == 0;
    errno = S_ISSOCK(status.st_mode) ? EADDRINUSE : EEXIST;
    return false;
}

bool unix_path_bind(int fd, const char *path)
{
    struct socket_address address;

    errno = ENAMETOOLONG;
    if (!socket_address_from_path(&address, path))
        return false;
    return bind(fd, &address.ip.any, address.size) == 0 ||
           (errno == EADDRINUSE && unix_path_remove_dead(path) &&
            bind(fd, &address.ip.any, address.size) == 0);
}
