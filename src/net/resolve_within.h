/* Name lookup that blocks, but not for as long as a silent resolver would have it. */
#ifndef NET_RESOLVE_WITHIN_H
#define NET_RESOLVE_WITHIN_H

#include "net/resolve.h"

/* For a series of lookups. */
struct lookup_limits {
    usec deadline;
    bool has_timed_out;
};

/* As resolve_now. Past the timeout or the deadline it fails with STATUS_TIMEOUT. */
bool resolve_within(struct lookup_limits *limits, usec timeout, const char *host,
                    const struct net_options *options, struct ip_list *answer, struct fault *fault);

/* The same for a host to listen on, which is empty for every interface. */
bool resolve_listening(struct lookup_limits *limits, usec timeout, const char *host,
                       const struct net_options *options, struct ip_list *hosts,
                       struct fault *fault);

/* Adds the wildcard or loopback address of the family; of both for AF_UNSPEC. */
void resolve_both_families(struct ip_list *hosts, int family, bool loopback);

#endif
