#include "connection/balance.h"

#define SKIP_FOR (3 * SECOND)

static bool is_skipped(const struct endpoint *target)
{
    const usec until = target->down_until;

    return until != 0 && clock_now() < until;
}

/* Whoever finds a target's time up starts it anew, and is thus the only one to try it. */
static bool claim(struct endpoint *target)
{
    usec until = target->down_until;

    return until == 0 ||
           (clock_now() >= until &&
            atomic_compare_exchange_strong(&target->down_until, &until, clock_now() + SKIP_FOR));
}

/* The turn of a target that is down is spent, or its neighbour would get a double share. */
struct balance_tour balance_begin(struct rule *rule)
{
    struct balance_tour tour = {0};

    for (size_t i = 0; rule->options.balance == BALANCE_ROUND_ROBIN && i < rule->target_count;
         i++) {
        tour.start = rule->turn++ % rule->target_count;
        if (!is_skipped(&rule->targets[tour.start]))
            break;
    }
    return tour;
}

struct endpoint *balance_next(struct rule *rule, struct balance_tour *tour)
{
    for (size_t i = 0; i < 2 * rule->target_count; i++) {
        const size_t index = (tour->start + i) % rule->target_count;
        const uint64_t bit = UINT64_C(1) << index;

        if ((tour->tried & bit) == 0 && (i >= rule->target_count || claim(&rule->targets[index]))) {
            tour->tried |= bit;
            return &rule->targets[index];
        }
    }
    return NULL;
}

bool balance_has_next(const struct rule *rule, const struct balance_tour *tour)
{
    return tour->tried != UINT64_MAX >> (RULE_TARGETS_MAX - rule->target_count);
}

void balance_report(struct endpoint *target, bool is_up)
{
    if (!is_up || target->down_until != 0)
        target->down_until = is_up ? 0 : clock_now() + SKIP_FOR;
}

void balance_inherit(struct rule *rule, const struct rule *previous)
{
    rule->turn = previous->turn;
    for (size_t i = 0; i < rule->target_count * previous->target_count; i++) {
        struct endpoint *target = &rule->targets[i / previous->target_count];
        const struct endpoint *known = &previous->targets[i % previous->target_count];

        if (target->address.port == known->address.port &&
            target->address.protocol == known->address.protocol &&
            strcmp(target->address.host, known->address.host) == 0)
            target->down_until = known->down_until;
    }
}
