/* Opens one of a rule's targets: each in turn, until one opens. */
#ifndef CONNECTION_FAILOVER_H
#define CONNECTION_FAILOVER_H

#include "connection/balance.h"
#include "transport/opener.h"

struct failover {
    struct opener opener; /* the owner initialises it, and finds the result there */
    struct rule *rule;
    struct balance_tour tour;
    struct endpoint *target; /* the latest that was tried */
    /* Is told of each try's end: `is_last` unless it failed and another follows. The last call may
     * free the failover. */
    void (*on_try)(struct failover *failover, bool is_last);
};

/* on_try may come before this returns, as an opener's `done` may. To stop, cancel the opener. */
void failover_start(struct failover *failover, struct rule *rule,
                    void (*on_try)(struct failover *failover, bool is_last));

#endif
