/* The steps of a change, each for the rule or the old frontend at its position. change.c takes them
 * in order. */
#ifndef SERVER_CHANGE_STEPS_H
#define SERVER_CHANGE_STEPS_H

#include "server/change.h"

struct change_slot {
    struct service *service;
    /* These are set for the first rule of each address. */
    struct frontend *frontend;
    struct service **services;
    bool overlaps;
};

static inline struct rule *current_rule(const struct change *change)
{
    return change->set.rules[change->position];
}

static inline struct change_slot *leader_slot(const struct change *change)
{
    return &change->slots[current_rule(change)->leader];
}

/* change_plan.c */
void change_index_frontend(struct change *change);
void change_claim_frontend(struct change *change);
bool change_bind_rule(struct change *change);
void change_abandon_rule(struct change *change);

/* Returns whether any frontend that is about to leave is on the rule's port. */
bool change_allow_overlaps(struct change *change, const struct rule *rule, bool allowed);

/* change_commit.c */
void change_close_frontend(struct change *change);
void change_apply_rules(struct change *change);
void change_settle_rule(struct change *change);

/* While any frontend lingers. Returns the pause before the next step. */
usec change_linger(struct change *change);

#endif
