/* Multicast groups and broadcast addresses. Functions that are false leave errno set. */
#ifndef NET_MULTICAST_H
#define NET_MULTICAST_H

#include "net/sockets.h"
#include "util/fault.h"

bool multicast_is_group(const union ip *ip);

/* Whether what is sent there may reach many hosts. A broadcast address counts only with -b. */
bool multicast_reaches_many(const union ip *ip, const struct net_options *options);

/* As strcmp. A group on another interface is another address. */
int multicast_compare_interfaces(const struct net_options *a, const struct net_options *b);

/* Before the bind to a group: joins it and shares its port. Gives the group its scope. */
bool multicast_join(int fd, union ip *group, const struct net_options *options);

/* For a bound socket that is to send to many: chooses the interface. */
bool multicast_aim(int fd, const union ip *to, const struct net_options *options);

/* Whether --interface suits the addresses that it would be used for. */
bool multicast_check(const struct ip_list *hosts, const struct net_options *options,
                     struct fault *fault);

/* What this process sends to many comes back to its own listeners. So the ports that it sends from
 * are noted for as long as they are open, by any thread. */
void multicast_add_sender(uint16_t port);
void multicast_remove_sender(uint16_t port);

/* Whether the source is one of those. `known` starts out unset, and spares most calls a look at the
 * interfaces. */
bool multicast_is_own(const union ip *source, union ip *known);

#endif
