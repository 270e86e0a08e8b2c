#include "net/sockets.h"

#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>

#include "util/fd.h"

#ifndef TCP_KEEPIDLE
#define TCP_KEEPIDLE TCP_KEEPALIVE
#endif

/* Only Linux has a word for "as the system says". */
#ifdef __linux__
enum { DEFAULT_TTL = -1 };
#else
enum { DEFAULT_TTL = 64 };
#endif

/* Datagrams that don't fit a socket's queue are lost, so ask for much; the system grants less. */
enum { DATAGRAM_QUEUE = 4 * 1024 * 1024, DATAGRAM_QUEUE_MIN = 256 * 1024 };

static bool set_queue(int fd, int type, int name, int64_t chosen)
{
    if (chosen != UNSET)
        return chosen == SOCKETS_KEEP_SIZE || fd_set_option(fd, SOL_SOCKET, name, (int)chosen);
    for (int size = DATAGRAM_QUEUE; type == SOCK_DGRAM && size >= DATAGRAM_QUEUE_MIN; size /= 2) {
        if (fd_set_option(fd, SOL_SOCKET, name, size))
            break;
    }
    return true;
}

static bool set_tos(int fd, int family, int64_t tos)
{
    if (tos == UNSET || family == AF_UNIX)
        return true;
    return family == AF_INET ? fd_set_option(fd, IPPROTO_IP, IP_TOS, (int)tos)
                             : fd_set_option(fd, IPPROTO_IPV6, IPV6_TCLASS, (int)tos);
}

/* An IPv6 socket may carry IPv4 too. Multicast has a limit of its own. */
static bool set_ttl(int fd, int family, int type, int64_t ttl)
{
    if (ttl == UNSET || family == AF_UNIX)
        return true;
    if (type == SOCK_DGRAM) {
        fd_set_option(fd, IPPROTO_IP, IP_MULTICAST_TTL, (int)ttl);
        fd_set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, (int)ttl);
    }
    const bool has_ipv4 = fd_set_option(fd, IPPROTO_IP, IP_TTL, (int)ttl);
    return family == AF_INET ? has_ipv4
                             : fd_set_option(fd, IPPROTO_IPV6, IPV6_UNICAST_HOPS, (int)ttl);
}

static bool set_min_ttl(int fd, int family, int64_t ttl)
{
    bool is_set = false;

    errno = ENOPROTOOPT;
#ifdef IP_MINTTL
    is_set = fd_set_option(fd, IPPROTO_IP, IP_MINTTL, (int)ttl) && family == AF_INET;
#endif
#ifdef IPV6_MINHOPCOUNT
    if (family == AF_INET6)
        is_set = fd_set_option(fd, IPPROTO_IPV6, IPV6_MINHOPCOUNT, (int)ttl);
#endif
    return is_set;
}

void sockets_lift_hop_limits(int fd, const struct net_options *options)
{
    if (options->ttl == UNSET) {
        fd_set_option(fd, IPPROTO_IP, IP_TTL, DEFAULT_TTL);
        fd_set_option(fd, IPPROTO_IPV6, IPV6_UNICAST_HOPS, -1);
    }
    if (options->min_ttl <= 0)
        set_min_ttl(fd, AF_INET6, 0);
}

bool sockets_may_debug(void)
{
    int fd = fd_socket(AF_UNIX, SOCK_STREAM);
    const bool may = fd >= 0 && fd_set_option(fd, SOL_SOCKET, SO_DEBUG, 1);

    fd_close(&fd);
    return may;
}

bool sockets_prepare(int fd, int family, int type, const struct net_options *options)
{
    /* The privilege for this may have been dropped since the start. */
    if (options->debug)
        fd_set_option(fd, SOL_SOCKET, SO_DEBUG, 1);
    return set_queue(fd, type, SO_RCVBUF, options->receive_buffer) &&
           set_queue(fd, type, SO_SNDBUF, options->send_buffer) &&
           set_tos(fd, family, options->tos) && set_ttl(fd, family, type, options->ttl) &&
           (options->min_ttl <= 0 || family == AF_UNIX ||
            set_min_ttl(fd, family, options->min_ttl)) &&
           (!options->broadcast || fd_set_option(fd, SOL_SOCKET, SO_BROADCAST, 1));
}

static int keepalive_seconds(const struct net_options *options)
{
    return (int)((options->keepalive + SECOND - 1) / SECOND);
}

static int probe_interval(int keepalive)
{
    return (keepalive + 2) / 3;
}

void sockets_tune_tcp(int fd, const struct net_options *options)
{
    sockets_send_at_once(fd);
    sockets_keep_alive(fd, options);
}

void sockets_send_at_once(int fd)
{
    fd_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
}

void sockets_keep_alive(int fd, const struct net_options *options)
{
    const int seconds = keepalive_seconds(options);

    fd_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, seconds > 0);
    if (seconds > 0) {
        fd_set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
        fd_set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, probe_interval(seconds));
    }
}

size_t sockets_unacknowledged(int fd, bool is_shut)
{
    int size = 0;

#if defined(SO_NWRITE)
    size = fd_option(fd, SO_NWRITE);
#elif defined(FIONWRITE)
    ioctl(fd, FIONWRITE, &size);
#else
    /* Linux counts a FIN as a byte, and the peer may delay its acknowledgement. */
    ioctl(fd, TIOCOUTQ, &size);
    size -= is_shut;
#endif
    return size > 0 ? (size_t)size : 0;
}

void sockets_start_probing(int fd)
{
    sockets_keep_alive(fd, &(struct net_options){.keepalive = SECOND});
}

#ifdef __linux__

static struct tcp_info tcp_info_of(int fd)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;

    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size);
    return info;
}

usec sockets_time_unheard(int fd)
{
    const struct tcp_info info = tcp_info_of(fd);

    return usec_min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv) * MILLISECOND;
}

/* Probes of a closed window come up to two minutes apart, so there silence alone proves nothing. */
enum delivery sockets_judge_delivery(int fd, const struct net_options *options)
{
    const int seconds = keepalive_seconds(options);
    int probes = 0;
    socklen_t size = sizeof probes;

    if (sockets_unacknowledged(fd, false) == 0)
        return DELIVERY_DONE;
    const struct tcp_info info = tcp_info_of(fd);
    if (info.tcpi_retransmits == 0 && info.tcpi_probes < 2)
        return DELIVERY_PENDING;
    getsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &probes, &size);
    return sockets_time_unheard(fd) >= (seconds + probes * probe_interval(seconds)) * SECOND
               ? DELIVERY_HOPELESS
               : DELIVERY_PENDING;
}

#else

usec sockets_time_unheard(int fd)
{
    return 0;
}

enum delivery sockets_judge_delivery(int fd, const struct net_options *options)
{
    return DELIVERY_DONE;
}

#endif

/* Loopback has no congestion to control, and the pacing timers of BBR would only cost time. */
void sockets_tune_loopback(int fd)
{
#ifdef HAVE_LOOPBACK_RENO
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
#endif
}
