/* Keeps the connection of a rule without a listener up: opens both sides again whenever they end
 * or fail. It lives on the main thread. */
#ifndef SERVER_REDIAL_H
#define SERVER_REDIAL_H

#include "connection/admission.h"
#include "connection/connection.h"

struct redial;

/* Borrows all three. Its connection counts as a client. NULL when memory is short. */
struct redial *redial_new(struct worker *worker, const struct service_stats *stats,
                          struct admission *admission, long descriptors);

/* Borrows the rule for the next connections. The first call starts it. */
void redial_set_rule(struct redial *redial, struct rule *rule);

/* Dials no more. With `drains`, a connection that is open may finish; otherwise it is reset. */
void redial_stop(struct redial *redial, bool drains);

/* Once it is stopped, and its connection has closed. Harmless on NULL. */
void redial_free(struct redial *redial);

#endif
