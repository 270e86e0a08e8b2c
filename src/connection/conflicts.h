/* Which listening addresses are in each other's way. The rules have their hosts already. */
#ifndef CONNECTION_CONFLICTS_H
#define CONNECTION_CONFLICTS_H

#include "connection/rule.h"

/* Orders by all that two addresses must share to conflict. */
int conflicts_compare(const struct address *a, const struct address *b);

/* Whether both rules would make the very same sockets. */
bool conflicts_same_listener(const struct rule *a, const struct rule *b);

/* Builds the routes of rules that share a port by --sni. Refuses any others that would listen on
 * the same port, and one that would forward to itself. */
bool conflicts_refuse(const struct rule_set *set, struct fault *fault);

#endif
