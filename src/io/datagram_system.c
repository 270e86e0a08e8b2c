#define __APPLE_USE_RFC_3542 /* IPV6_RECVPKTINFO */

#include "io/datagram_system.h"

#include <string.h>

#include "util/fd.h"

#ifdef HAVE_UDP_SEGMENT
#include <netinet/udp.h>
#endif

static void add_control(struct msghdr *message, int level, int type, const void *data,
                        socklen_t size)
{
    void *end = (char *)message->msg_control + message->msg_controllen;
    struct cmsghdr *header = memset(end, 0, CMSG_SPACE(size));

    header->cmsg_level = level;
    header->cmsg_type = type;
    header->cmsg_len = CMSG_LEN(size);
    memcpy(CMSG_DATA(header), data, size);
    message->msg_controllen += (socklen_t)CMSG_SPACE(size);
}

/* The macro of musl trips these warnings by itself. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"
#pragma GCC diagnostic ignored "-Wsign-compare"
static struct cmsghdr *next_control(struct msghdr *message, struct cmsghdr *header)
{
    return CMSG_NXTHDR(message, header);
}
#pragma GCC diagnostic pop

static bool get_control(struct cmsghdr *header, int level, int type, void *data, size_t size)
{
    if (header->cmsg_level != level || header->cmsg_type != type)
        return false;
    memcpy(data, CMSG_DATA(header), size);
    return true;
}

#ifdef HAVE_MMSG

ssize_t datagram_system_receive(int fd, datagram_message *messages, unsigned count)
{
    return recvmmsg(fd, messages, count, 0, NULL);
}

ssize_t datagram_system_send(int fd, datagram_message *messages, unsigned count)
{
    return sendmmsg(fd, messages, count, 0);
}

#else

/* One at a time: an error met halfway through a batch would be lost. */
static ssize_t count_one(datagram_message *message, ssize_t size)
{
    message->msg_len = (unsigned)size;
    return size < 0 ? -1 : 1;
}

ssize_t datagram_system_receive(int fd, datagram_message *messages, unsigned count)
{
    return count_one(messages, recvmsg(fd, &messages->msg_hdr, 0));
}

ssize_t datagram_system_send(int fd, datagram_message *messages, unsigned count)
{
    return count_one(messages, sendmsg(fd, &messages->msg_hdr, 0));
}

#endif

#ifdef HAVE_UDP_SEGMENT

/* Linux before 4.18 ignores the control message, and would send a run as one datagram. */
bool datagram_system_segments(int fd)
{
    int size = 0;

    return getsockopt(fd, IPPROTO_UDP, UDP_SEGMENT, &size, &(socklen_t){sizeof size}) == 0;
}

void datagram_system_set_segment_size(struct msghdr *message, size_t size)
{
    const uint16_t value = (uint16_t)size;

    add_control(message, IPPROTO_UDP, UDP_SEGMENT, &value, sizeof value);
}

static void ask_for_runs(int fd)
{
    fd_set_option(fd, IPPROTO_UDP, UDP_GRO, 1);
}

static void read_segment_size(struct cmsghdr *header, struct datagram_details *details)
{
    int size = 0;

    if (get_control(header, IPPROTO_UDP, UDP_GRO, &size, sizeof size))
        details->segment_size = (size_t)size;
}

#else

bool datagram_system_segments(int fd)
{
    return false;
}

void datagram_system_set_segment_size(struct msghdr *message, size_t size)
{
}

static void ask_for_runs(int fd)
{
}

static void read_segment_size(struct cmsghdr *header, struct datagram_details *details)
{
}

#endif

#if defined(IP_RECVERR) && defined(MSG_ERRQUEUE)

/* IPv4's option also serves a mapped address on an IPv6 socket. */
bool datagram_system_queue_errors(int fd)
{
    fd_set_option(fd, IPPROTO_IPV6, IPV6_RECVERR, 1);
    return fd_set_option(fd, IPPROTO_IP, IP_RECVERR, 1);
}

/* An error's control message starts with its errno. */
static int error_in(struct msghdr *message)
{
    int error = 0;

    for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header != NULL;
         header = next_control(message, header)) {
        get_control(header, IPPROTO_IP, IP_RECVERR, &error, sizeof error);
        get_control(header, IPPROTO_IPV6, IPV6_RECVERR, &error, sizeof error);
    }
    return error;
}

int datagram_system_take_errors(int fd)
{
    int refusal = 0;

    for (size_t i = 0; i < DATAGRAM_BATCH; i++) {
        struct datagram_control control[2];
        struct msghdr message = {.msg_control = control, .msg_controllen = sizeof control};

        if (recvmsg(fd, &message, MSG_ERRQUEUE) < 0)
            break;
        const int error = error_in(&message);
        refusal = datagram_is_refusal(error) ? error : refusal;
    }
    return refusal;
}

#else

bool datagram_system_queue_errors(int fd)
{
    return false;
}

int datagram_system_take_errors(int fd)
{
    return 0;
}

#endif

#ifdef IP_SENDSRCADDR

#define ASK_V4_ADDRESS IP_RECVDSTADDR

static bool get_v4_address(struct cmsghdr *header, struct in_addr *address)
{
    return get_control(header, IPPROTO_IP, IP_RECVDSTADDR, address, sizeof *address);
}

static void set_v4_source(struct msghdr *message, struct in_addr address)
{
    add_control(message, IPPROTO_IP, IP_SENDSRCADDR, &address, sizeof address);
}

#else

#define ASK_V4_ADDRESS IP_PKTINFO

/* For a broadcast, ipi_spec_dst is the interface's own address, which a reply can come from. */
static bool get_v4_address(struct cmsghdr *header, struct in_addr *address)
{
    struct in_pktinfo info;

    if (!get_control(header, IPPROTO_IP, IP_PKTINFO, &info, sizeof info))
        return false;
    *address = info.ipi_spec_dst.s_addr != 0 ? info.ipi_spec_dst : info.ipi_addr;
    return true;
}

static void set_v4_source(struct msghdr *message, struct in_addr address)
{
    const struct in_pktinfo info = {.ipi_spec_dst = address};

    add_control(message, IPPROTO_IP, IP_PKTINFO, &info, sizeof info);
}

#endif

void datagram_system_prepare(int fd, const union ip *bound, bool coalesce)
{
    /* A socket of both families needs this too: IPv6's option names a broadcast address. */
    if (ip_is_wildcard(bound))
        fd_set_option(fd, IPPROTO_IP, ASK_V4_ADDRESS, 1);
    if (bound->any.sa_family == AF_INET6 && ip_is_wildcard(bound))
        fd_set_option(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
    if (coalesce)
        ask_for_runs(fd);
#ifdef SO_RXQ_OVFL
    fd_set_option(fd, SOL_SOCKET, SO_RXQ_OVFL, 1);
#endif
}

void datagram_system_read_details(struct msghdr *message, struct datagram_details *details)
{
    for (struct cmsghdr *header = CMSG_FIRSTHDR(message); header != NULL;
         header = next_control(message, header)) {
        struct in_addr v4;
        struct in6_pktinfo v6;

        if (get_v4_address(header, &v4))
            details->local = ip_make(AF_INET, &v4, 0);
        if (get_control(header, IPPROTO_IPV6, IPV6_PKTINFO, &v6, sizeof v6) &&
            !IN6_IS_ADDR_MULTICAST(&v6.ipi6_addr) && !ip_is_set(&details->local))
            details->local = ip_make(AF_INET6, &v6.ipi6_addr, 0);
        read_segment_size(header, details);
#ifdef SO_RXQ_OVFL
        get_control(header, SOL_SOCKET, SO_RXQ_OVFL, &details->overflows, sizeof(uint32_t));
#endif
    }
}

void datagram_system_set_source(struct msghdr *message, const union ip *source)
{
    if (source->any.sa_family == AF_INET) {
        set_v4_source(message, source->v4.sin_addr);
    } else if (source->any.sa_family == AF_INET6) {
        const struct in6_pktinfo info = {.ipi6_addr = source->v6.sin6_addr};

        add_control(message, IPPROTO_IPV6, IPV6_PKTINFO, &info, sizeof info);
    }
}
