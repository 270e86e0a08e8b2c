/* The services of rules that have no listener, in a change of rules. A rule that stays word for
 * word keeps its connection. Any other ends it, since it would never end by itself. */
#ifndef SERVER_DIALLERS_H
#define SERVER_DIALLERS_H

#include "server/service_table.h"

/* The active ones that no new rule has claimed yet, hashed by their words. Their leaving_node links
 * them. */
struct diallers {
    struct list *buckets;
    size_t bucket_count;
};

/* False when memory is short. */
bool diallers_init(struct diallers *diallers, struct service_table *table);
void diallers_destroy(struct diallers *diallers);

/* Planning: the service for the rule, an active or a new one, with the rule as its other_rule.
 * NULL when memory is short. */
struct service *diallers_plan(struct diallers *diallers, struct service_shared *shared,
                              struct rule *rule);

/* Committing: lists those that no rule has claimed, by their leaving_node. */
void diallers_dismiss(struct diallers *diallers, struct list *leaving);

/* Committing, once those have retired: switches to the planned rule, and starts if it is new. */
void diallers_apply(struct service_table *table, struct service *service);

void diallers_drain(struct service_table *table);

#endif
