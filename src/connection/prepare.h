/* The slow part of loading rules: looking up where they listen, and reading certificates. */
#ifndef CONNECTION_PREPARE_H
#define CONNECTION_PREPARE_H

#include "connection/rule.h"

/* Blocks. Also refuses two rules that would listen on the same port. */
bool prepare_rules(const struct rule_set *set, struct tls_shared *shared_tls, struct fault *fault);

/* Before a rule is in service: if it is unsure whether its bare port is private, it keeps to what
 * its predecessor on that port found. */
void prepare_inherit(struct rule *rule, const struct rule *previous);

/* Whether both rules would make the very same sockets. */
bool prepare_same_listener(const struct rule *a, const struct rule *b);

#endif
