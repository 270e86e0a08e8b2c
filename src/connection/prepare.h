/* The slow part of loading rules: lookups, certificates, and what transports keep. */
#ifndef CONNECTION_PREPARE_H
#define CONNECTION_PREPARE_H

#include "connection/rule.h"

/* Blocks. Each lookup ends at its rule's timeout, or at the deadline of --max-time. */
bool prepare_rules(struct rule_set *set, struct tls_shared *shared_tls, usec deadline,
                   struct fault *fault);

/* Makes what the endpoints of prepared rules hold outside the process, such as a pty's link. */
bool prepare_claims(const struct rule_set *set, struct fault *fault);

#endif
