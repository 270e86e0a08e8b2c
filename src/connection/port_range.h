/* A rule that listens on a range of ports is served as one rule for each port. */
#ifndef CONNECTION_PORT_RANGE_H
#define CONNECTION_PORT_RANGE_H

#include "connection/rule.h"

/* Replaces each such rule, which is prepared, by those of its ports. They borrow its options, hosts
 * and TLS contexts, so that a range reads a file or looks a name up only once. After a failure the
 * set is as it was. */
bool port_range_expand(struct rule_set *set, struct fault *fault);

#endif
