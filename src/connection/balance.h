/* Which of a relay's targets a client gets. Any thread may call in. */
#ifndef CONNECTION_BALANCE_H
#define CONNECTION_BALANCE_H

#include "connection/rule.h"

/* One client's way through the targets. */
struct balance_tour {
    size_t start;
    uint64_t tried; /* a bit for each target */
};

struct balance_tour balance_begin(struct rule *rule);

/* Targets that are down come last. NULL once all were tried. */
struct endpoint *balance_next(struct rule *rule, struct balance_tour *tour);
bool balance_has_next(const struct rule *rule, const struct balance_tour *tour);

/* A target that failed is skipped for a while; then one client tries it again. */
void balance_report(struct endpoint *target, bool is_up);

/* Carries what is known of the targets over a reload. */
void balance_inherit(struct rule *rule, const struct rule *previous);

#endif
