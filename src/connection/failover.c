#include "connection/failover.h"

/* A silent target holds a client no longer than this while there are others to try. */
#define FAILOVER_TIMEOUT (5 * SECOND)

static void on_opened(struct opener *opener);

static void try_next(struct failover *failover)
{
    struct rule *rule = failover->rule;

    failover->target = balance_next(rule, &failover->tour);
    const bool has_spare = balance_has_next(rule, &failover->tour);
    opener_start(&failover->opener, failover->target, NULL,
                 rule_connect_timeout(rule, has_spare ? FAILOVER_TIMEOUT : DEFAULT_CONNECT_TIMEOUT),
                 on_opened);
}

static void on_opened(struct opener *opener)
{
    struct failover *failover = CONTAINER_OF(opener, struct failover, opener);
    const bool is_last = opener->is_open || !balance_has_next(failover->rule, &failover->tour);

    balance_report(failover->target, opener->is_open);
    failover->on_try(failover, is_last);
    if (!is_last)
        try_next(failover);
}

void failover_start(struct failover *failover, struct rule *rule,
                    void (*on_try)(struct failover *failover, bool is_last))
{
    failover->rule = rule;
    failover->tour = balance_begin(rule);
    failover->on_try = on_try;
    try_next(failover);
}
