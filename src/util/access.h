/* Which peers may be served: the networks of --allow and --deny. */
#ifndef UTIL_ACCESS_H
#define UTIL_ACCESS_H

#include "util/ip.h"

struct network {
    union ip base;
    unsigned prefix_bits;
};

struct network_list {
    struct network *items;
    size_t count;
};

struct access {
    struct network_list allow;
    struct network_list deny;
};

/* Deny wins, and any allowed network shuts out the rest. An IPv4 client of an IPv6 socket is
 * judged by its IPv4 address. */
bool access_permits(const struct access *access, const union ip *peer);

#endif
