#include "net/listener.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "net/multicast.h"
#include "net/unix_path.h"
#include "util/fd.h"

/* The system caps the backlog. A port that is free in one family may be taken in the other. */
enum { BACKLOG = 65535, FREE_PORT_TRIES = 32 };

static bool is_tcp(const struct listener *listener)
{
    return ip_is_set(&listener->first) && !address_is_datagram(&listener->address);
}

static bool start_listening(const struct listener *listener, int fd)
{
    return address_is_datagram(&listener->address) || listen(fd, BACKLOG) == 0;
}

static bool set_ip_options(int fd, const union ip *ip, struct listener_request request)
{
    const int type = address_socket_type(request.address);

    /* On a datagram socket SO_REUSEADDR would let two processes share the port unawares. */
    if (type == SOCK_STREAM) {
        fd_set_option(fd, SOL_SOCKET, SO_REUSEADDR, ip_port(ip) != 0);
        sockets_tune_tcp(fd, request.options);
        fd_set_resetting(fd, true);
        if (ip_is_loopback(ip) && !ip_is_wildcard(ip))
            sockets_tune_loopback(fd);
    }
    /* Only sockets of one owner can overlap, and a reload's will be that user's. */
    if (request.options->owner.name != NULL) {
        const int ignored = fchown(fd, (uid_t)request.options->owner.user, (gid_t)-1);

        (void)ignored;
    }
    if (request.overlaps)
        fd_set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
    if (ip->any.sa_family == AF_INET6 && ip_is_wildcard(ip))
        fd_set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY,
                      request.hosts->count > 1 || request.options->family == AF_INET6);
    return sockets_prepare(fd, ip->any.sa_family, type, request.options);
}

static bool add_ip_socket(struct listener *listener, union ip ip, struct listener_request request)
{
    int fd = fd_socket(ip.any.sa_family, address_socket_type(request.address));

    ip_set_port(&ip, listener->address.port);
    if (fd < 0 || !set_ip_options(fd, &ip, request) ||
        (address_is_datagram(request.address) && multicast_is_group(&ip) &&
         !multicast_join(fd, &ip, request.options)) ||
        bind(fd, &ip.any, socket_address_from_ip(&ip).size) != 0 ||
        (!request.overlaps && !start_listening(listener, fd))) {
        fd_close(&fd);
        return false;
    }
    /* Set before a bind to port 0, this has Linux search slowly once thousands are taken. */
    if (ip_port(&ip) == 0 && !address_is_datagram(request.address))
        fd_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (listener->count == 0)
        listener->first = ip_of_socket(fd);
    listener->address.port = ip_port(&listener->first);
    listener->is_loopback = ip_is_loopback(&ip) && !ip_is_wildcard(&ip);
    listener->fds[listener->count++] = fd;
    return true;
}

static bool open_ip_sockets(struct listener *listener, struct listener_request request)
{
    listener->address.port = request.address->port;
    for (size_t i = 0; i < request.hosts->count; i++) {
        if (!add_ip_socket(listener, request.hosts->items[i], request) && errno != EAFNOSUPPORT &&
            errno != EADDRNOTAVAIL) {
            listener_close(listener);
            break;
        }
    }
    return listener->count > 0;
}

bool listener_bind_ip(struct listener *listener, struct listener_request request)
{
    for (int tries = 1; !open_ip_sockets(listener, request); tries++) {
        if (request.address->port != 0 || errno != EADDRINUSE || tries == FREE_PORT_TRIES)
            return false;
    }
    listener->is_deferred = request.overlaps;
    if (request.overlaps)
        listener_overlap(listener, false);
    return true;
}

/* Changes only what differs, which after --user may be all that is allowed. */
static bool set_access(const struct listener *listener, const struct net_options *options)
{
    const char *path = listener->address.host;
    const mode_t mode = (mode_t)options->unix_mode;
    struct stat status;

    if (!listener->owns_file || lstat(path, &status) != 0 || status.st_dev != listener->device ||
        status.st_ino != listener->inode)
        return true;
    return (options->unix_mode == UNSET || (status.st_mode & 0777) == mode ||
            chmod(path, mode) == 0) &&
           owner_give_file(&options->owner, path);
}

bool listener_bind_path(struct listener *listener, struct listener_request request)
{
    const char *path = request.address->host;
    const int type = address_socket_type(request.address);
    const int fd = fd_socket(AF_UNIX, type);
    struct stat status;

    listener->fds[listener->count++] = fd;
    /* On Linux the file takes its mode from the socket, and so is never more open than asked. */
    if (fd >= 0 && request.options->unix_mode != UNSET)
        fchmod(fd, (mode_t)request.options->unix_mode);
    if (fd < 0 || !sockets_prepare(fd, AF_UNIX, type, request.options) || !unix_path_bind(fd, path))
        return false;
    if (path[0] != '@' && lstat(path, &status) == 0) {
        listener->owns_file = true;
        listener->device = status.st_dev;
        listener->inode = status.st_ino;
    }
    return set_access(listener, request.options) && start_listening(listener, fd);
}

/* Whoever made an inherited socket may have given it more than we could ask for. */
static void keep_larger_queues(int fd, int family, struct net_options *options)
{
    int trial = fd_socket(family, SOCK_DGRAM);
    const bool is_known = trial >= 0 && sockets_prepare(trial, family, SOCK_DGRAM, options);

    if (options->receive_buffer == UNSET &&
        (!is_known || fd_option(fd, SO_RCVBUF) >= fd_option(trial, SO_RCVBUF)))
        options->receive_buffer = SOCKETS_KEEP_SIZE;
    if (options->send_buffer == UNSET &&
        (!is_known || fd_option(fd, SO_SNDBUF) >= fd_option(trial, SO_SNDBUF)))
        options->send_buffer = SOCKETS_KEEP_SIZE;
    fd_close(&trial);
}

static void tune(const struct listener *listener, const struct net_options *options)
{
    for (size_t i = 0; i < listener->count; i++) {
        const int fd = listener->fds[i];
        const union ip own = ip_of_socket(fd);
        const int family = ip_is_set(&own) ? own.any.sa_family : AF_UNIX;
        struct net_options wanted = *options;

        if (listener->address.kind == ADDRESS_DESCRIPTOR && address_is_datagram(&listener->address))
            keep_larger_queues(fd, family, &wanted);
        if (listener->has_hop_limits)
            sockets_lift_hop_limits(fd, options);
        sockets_prepare(fd, family, address_socket_type(&listener->address), &wanted);
        if (is_tcp(listener))
            sockets_tune_tcp(fd, options);
    }
}

/* The original stays open, so that a rule that was removed can come back. */
bool listener_adopt(struct listener *listener, struct listener_request request)
{
    const int fd = fcntl(request.address->descriptor, F_DUPFD_CLOEXEC, 0);
    const int type = fd >= 0 ? fd_option(fd, SO_TYPE) : -1;

    listener->fds[listener->count++] = fd;
    if (type < 0)
        return false;
    if (type == SOCK_DGRAM ? request.address->protocol == PROTOCOL_TLS
                           : address_is_datagram(request.address)) {
        errno = EPROTOTYPE;
        return false;
    }
    if (type != SOCK_DGRAM && fd_option(fd, SO_ACCEPTCONN) == 0) {
        errno = EINVAL;
        return false;
    }
    if (type == SOCK_DGRAM)
        listener->address.protocol = PROTOCOL_DATAGRAM;
    listener->first = ip_of_socket(fd);
    listener->address.port = ip_port(&listener->first);
    tune(listener, request.options);
    return fd_set_nonblocking(fd);
}

bool listener_open(struct listener *listener, listener_method *method,
                   struct listener_request request, struct fault *fault)
{
    *listener = (struct listener){.address = *request.address};
    if (method(listener, request))
        return true;
    const bool is_idle_socket = request.address->kind == ADDRESS_DESCRIPTOR && errno == EINVAL;
    fault_record(fault, STATUS_REFUSED, is_idle_socket ? 0 : errno, "can't listen on %s%s",
                 address_name(request.address).text,
                 is_idle_socket ? ": it is not a listening socket" : "");
    listener_close(listener);
    return false;
}

void listener_close(struct listener *listener)
{
    struct stat status;

    if (listener->owns_file && lstat(listener->address.host, &status) == 0 &&
        status.st_dev == listener->device && status.st_ino == listener->inode)
        unlink(listener->address.host);
    listener->owns_file = false;
    if (listener->on_close != NULL)
        listener->on_close(listener->owner);
    listener->on_close = NULL;
    while (listener->count > 0)
        fd_close(&listener->fds[--listener->count]);
}

static bool start_deferred(struct listener *listener)
{
    bool is_listening = true;

    listener_overlap(listener, true);
    for (size_t i = 0; i < listener->count; i++)
        is_listening = start_listening(listener, listener->fds[i]) && is_listening;
    listener_overlap(listener, false);
    listener->is_deferred = false;
    return is_listening;
}

bool listener_update(struct listener *listener, const struct net_options *options,
                     struct fault *fault)
{
    tune(listener, options);
    listener->has_hop_limits = options->ttl != UNSET || options->min_ttl > 0;
    if (listener->is_deferred && !start_deferred(listener))
        return FAIL_ERRNO(fault, STATUS_REFUSED, errno, "can't listen on %s",
                          address_name(&listener->address).text);
    return set_access(listener, options) ||
           FAIL_ERRNO(fault, STATUS_REFUSED, errno, "can't change the mode or owner of %s",
                      listener->address.host);
}

void listener_overlap(const struct listener *listener, bool allowed)
{
    for (size_t i = 0; i < listener->count; i++)
        fd_set_option(listener->fds[i], SOL_SOCKET, SO_REUSEPORT, allowed);
}

int listener_accept(const struct listener *listener, int fd, const struct net_options *options,
                    union ip *peer)
{
    const int client = fd_accept(fd, peer);

    if (client < 0 || !is_tcp(listener))
        return client;
    *peer = ip_unmapped(peer);
    /* It may have been queued before the listener was tuned. The listener is not made resetting,
     * since another program may get it next. */
    if (listener->address.kind == ADDRESS_DESCRIPTOR) {
        sockets_tune_tcp(client, options);
        fd_set_resetting(client, true);
    }
    if (!listener->is_loopback && ip_is_loopback(peer))
        sockets_tune_loopback(client);
    return client;
}

bool listener_watch(const struct listener *listener, struct loop *loop, int mask,
                    aeFileProc *handler, void *data)
{
    return loop_watch_all(loop, listener_sockets(listener), mask, handler, data);
}
