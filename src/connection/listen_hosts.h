/* Which of this machine's addresses a rule listens on. A bare port means all of them, unless that
 * would publish something private. */
#ifndef CONNECTION_LISTEN_HOSTS_H
#define CONNECTION_LISTEN_HOSTS_H

#include "connection/rule.h"
#include "net/resolve_within.h"

/* Blocks while it looks names up. */
bool listen_hosts_find(struct rule *rule, struct lookup_limits *limits, struct fault *fault);

/* Likewise, but a bare port means loopback. */
bool listen_hosts_find_private(struct rule *rule, struct lookup_limits *limits,
                               struct fault *fault);

/* Before a rule is in service: if it is unsure whether its bare port is private, it keeps to what
 * its predecessor on that port found. */
void listen_hosts_inherit(struct rule *rule, const struct rule *previous);

#endif
