/* What this host's interfaces are configured with. Each call asks the system anew. */
#ifndef NET_INTERFACES_H
#define NET_INTERFACES_H

#include "util/ip.h"

bool interfaces_have_address(const union ip *ip);

/* Whether it is 255.255.255.255, or the broadcast address of a network that this host is on. */
bool interfaces_have_broadcast(const union ip *ip);

/* The first IPv4 address of the one with this name. False with errno set if it has none. */
bool interfaces_find_ipv4(const char *name, struct in_addr *address);

#endif
