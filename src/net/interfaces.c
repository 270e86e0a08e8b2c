#include "net/interfaces.h"

#include <errno.h>
#include <ifaddrs.h>
#include <string.h>

/* One address of an interface. */
struct assignment {
    const char *name;
    union ip ip;
    uint32_t host_bits; /* of an IPv4 address: what its netmask leaves, in network order */
};

typedef bool assignment_test(const struct assignment *assignment, const void *wanted);

static struct assignment assignment_of(const struct ifaddrs *entry)
{
    const int family = entry->ifa_addr != NULL ? entry->ifa_addr->sa_family : AF_UNSPEC;
    struct assignment assignment = {.name = entry->ifa_name};
    struct sockaddr_in mask;

    if (family == AF_INET6)
        memcpy(&assignment.ip, entry->ifa_addr, sizeof assignment.ip.v6);
    if (family == AF_INET)
        memcpy(&assignment.ip, entry->ifa_addr, sizeof assignment.ip.v4);
    if (family == AF_INET && entry->ifa_netmask != NULL) {
        memcpy(&mask, entry->ifa_netmask, offsetof(struct sockaddr_in, sin_zero));
        assignment.host_bits = ~mask.sin_addr.s_addr;
    }
    return assignment;
}

/* The first address that passes the test; not set if none does. */
static union ip find(assignment_test *test, const void *wanted)
{
    struct ifaddrs *all = NULL;
    union ip found = {.any.sa_family = AF_UNSPEC};

    if (getifaddrs(&all) != 0)
        return found;
    for (const struct ifaddrs *entry = all; entry != NULL && !ip_is_set(&found);
         entry = entry->ifa_next) {
        const struct assignment assignment = assignment_of(entry);

        if (ip_is_set(&assignment.ip) && test(&assignment, wanted))
            found = assignment.ip;
    }
    freeifaddrs(all);
    return found;
}

/* A looped-back datagram may come with another scope than its source has. */
static bool has_address(const struct assignment *assignment, const void *wanted)
{
    const union ip *ip = wanted;

    return assignment->ip.any.sa_family == ip->any.sa_family &&
           memcmp(ip_raw(&assignment->ip).data, ip_raw(ip).data, ip_raw(ip).size) == 0;
}

/* A network of one or two addresses has none for broadcasts. */
static bool has_broadcast(const struct assignment *assignment, const void *wanted)
{
    const struct in_addr *address = wanted;

    return ntohl(assignment->host_bits) > 1 &&
           (assignment->ip.v4.sin_addr.s_addr | assignment->host_bits) == address->s_addr;
}

static bool has_ipv4_and_name(const struct assignment *assignment, const void *wanted)
{
    return assignment->ip.any.sa_family == AF_INET && strcmp(assignment->name, wanted) == 0;
}

bool interfaces_have_address(const union ip *ip)
{
    const union ip plain = ip_unmapped(ip);

    if (ip_is_loopback(&plain))
        return true;
    const union ip found = find(has_address, &plain);
    return ip_is_set(&found);
}

bool interfaces_have_broadcast(const union ip *ip)
{
    if (ip->any.sa_family != AF_INET)
        return false;
    if (ip->v4.sin_addr.s_addr == htonl(INADDR_BROADCAST))
        return true;
    const union ip found = find(has_broadcast, &ip->v4.sin_addr);
    return ip_is_set(&found);
}

bool interfaces_find_ipv4(const char *name, struct in_addr *address)
{
    const union ip found = find(has_ipv4_and_name, name);

    errno = EADDRNOTAVAIL;
    if (ip_is_set(&found))
        *address = found.v4.sin_addr;
    return ip_is_set(&found);
}
