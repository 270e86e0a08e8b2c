/* Opens one side of a connection. A rule's targets are tried in turn, until one opens; with --wait,
 * a side that is dialled is tried again and again. */
#ifndef CONNECTION_FAILOVER_H
#define CONNECTION_FAILOVER_H

#include "connection/balance.h"
#include "transport/opener.h"

struct failover;

/* Is told of the last try's end, and of the failures of the first tour. The last call may start the
 * failover again or free it. It may come before the start returns, as an opener's `done` may. */
typedef void failover_report(struct failover *failover, bool is_last);

struct failover {
    struct opener opener; /* has the result */
    struct rule *rule;
    struct endpoint *target; /* the latest that was tried */
    struct stream *client;   /* that waits for a target; or NULL */
    bool is_for_left;
    struct balance_tour tour;
    bool is_first_tour;
    usec started;
    usec tour_started;
    struct timer pause;
    failover_report *on_try;
};

void failover_init(struct failover *failover, struct rule *rule, struct resolver *resolver,
                   struct counters *counters);

void failover_dial_left(struct failover *failover, failover_report *on_try);

/* Opens a target. A wait ends early if the client's stream, which is borrowed and optional, breaks.
 */
void failover_start(struct failover *failover, struct stream *client, failover_report *on_try);

/* Reports nothing. Harmless when idle. */
void failover_cancel(struct failover *failover);

#endif
