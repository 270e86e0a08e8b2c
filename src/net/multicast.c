#include "net/multicast.h"

#include <net/if.h>
#include <stdatomic.h>
#include <string.h>

#include "net/interfaces.h"
#include "util/fd.h"

/* How many sockets send to many from each port. */
static atomic_uchar senders[UINT16_MAX + 1];

bool multicast_is_group(const union ip *ip)
{
    if (ip->any.sa_family == AF_INET)
        return ntohl(ip->v4.sin_addr.s_addr) >> 28 == 0xe;
    return ip->any.sa_family == AF_INET6 && IN6_IS_ADDR_MULTICAST(&ip->v6.sin6_addr);
}

bool multicast_reaches_many(const union ip *ip, const struct net_options *options)
{
    return multicast_is_group(ip) || (options->broadcast && interfaces_have_broadcast(ip));
}

int multicast_compare_interfaces(const struct net_options *a, const struct net_options *b)
{
    return strcmp(a->interface != NULL ? a->interface : "",
                  b->interface != NULL ? b->interface : "");
}

/* Without a name these give what leaves the choice to the routing table. */

static bool find_index(const char *name, unsigned *index)
{
    *index = name != NULL ? if_nametoindex(name) : 0;
    return name == NULL || *index != 0;
}

static bool find_address(const char *name, struct in_addr *address)
{
    address->s_addr = htonl(INADDR_ANY);
    return name == NULL || interfaces_find_ipv4(name, address);
}

static bool bind_to_device(int fd, const char *name)
{
#ifdef SO_BINDTODEVICE
    return setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, name, (socklen_t)strlen(name)) == 0;
#else
    errno = ENOPROTOOPT;
    return false;
#endif
}

static bool join_v4(int fd, const union ip *group, const char *interface)
{
    struct ip_mreq request = {.imr_multiaddr = group->v4.sin_addr};

#ifdef IP_MULTICAST_ALL
    /* Or it would also hear the group wherever any other socket has joined it. */
    fd_set_option(fd, IPPROTO_IP, IP_MULTICAST_ALL, 0);
#endif
    return find_address(interface, &request.imr_interface) &&
           setsockopt(fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &request, sizeof request) == 0;
}

/* A zone in the address, as in ff02::fb%eth0, comes before --interface. */
static bool join_v6(int fd, union ip *group, const char *interface)
{
    unsigned index = group->v6.sin6_scope_id;

    if (index == 0 && !find_index(interface, &index))
        return false;
    /* Linux would deliver the group from every interface on which any socket has joined it. */
    if (group->v6.sin6_scope_id == 0 && interface != NULL)
        bind_to_device(fd, interface);
    group->v6.sin6_scope_id = index;
    const struct ipv6_mreq request = {group->v6.sin6_addr, index};
    return setsockopt(fd, IPPROTO_IPV6, IPV6_JOIN_GROUP, &request, sizeof request) == 0;
}

/* Programs ask for a shared port by either option, and each is honoured only if all have it. */
bool multicast_join(int fd, union ip *group, const struct net_options *options)
{
    fd_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    fd_set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
    return group->any.sa_family == AF_INET ? join_v4(fd, group, options->interface)
                                           : join_v6(fd, group, options->interface);
}

/* A source address comes before --interface, so that a relay can join on one and send on another.
 */
bool multicast_aim(int fd, const union ip *to, const struct net_options *options)
{
    const union ip own = ip_of_socket(fd);
    struct in_addr address = own.v4.sin_addr;
    unsigned index = 0;

    if (!multicast_is_group(to))
        return options->interface == NULL || !ip_is_wildcard(&own) ||
               bind_to_device(fd, options->interface);
    if (to->any.sa_family == AF_INET)
        return (!ip_is_wildcard(&own) || find_address(options->interface, &address)) &&
               setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &address, sizeof address) == 0;
    index = to->v6.sin6_scope_id;
    if (index == 0 && ip_is_wildcard(&own) && !find_index(options->interface, &index))
        return false;
    return index == 0 || setsockopt(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, &index, sizeof index) == 0;
}

static bool lacks_scope(const union ip *ip)
{
    return ip->any.sa_family == AF_INET6 && ip->v6.sin6_scope_id == 0 &&
           (IN6_IS_ADDR_MC_LINKLOCAL(&ip->v6.sin6_addr) ||
            IN6_IS_ADDR_MC_NODELOCAL(&ip->v6.sin6_addr));
}

bool multicast_check(const struct ip_list *hosts, const struct net_options *options,
                     struct fault *fault)
{
    if (options->interface != NULL)
        return if_nametoindex(options->interface) != 0 ||
               FAIL(fault, STATUS_REFUSED, "--interface %.200s: there is no such interface",
                    options->interface);
    for (size_t i = 0; i < hosts->count; i++) {
        if (lacks_scope(&hosts->items[i]))
            return FAIL_USAGE(fault, "each link has a group %s of its own: give --interface",
                              ip_host(&hosts->items[i]).text);
    }
    return true;
}

void multicast_add_sender(uint16_t port)
{
    senders[port]++;
}

void multicast_remove_sender(uint16_t port)
{
    senders[port]--;
}

bool multicast_is_own(const union ip *source, union ip *known)
{
    if (senders[ip_port(source)] == 0)
        return false;
    if (!ip_same_host(source, known) && !interfaces_have_address(source))
        return false;
    *known = *source;
    return true;
}
