/* The change from one set of rules to the next. It first plans and binds, and after a failure
 * there every service is as it was. Then it commits, which can't fail. */
#ifndef SERVER_CHANGE_H
#define SERVER_CHANGE_H

#include "server/diallers.h"
#include "server/frontend_index.h"
#include "server/registries.h"
#include "server/service_table.h"
#include "util/slices.h"

/* In their order. Each takes one step for each rule, or each old frontend. */
enum change_phase {
    CHANGE_IDLE,
    CHANGE_INDEX,
    CHANGE_CLAIM_UNCHANGED, /* first, so that rules on port 0 keep their ports in any order */
    CHANGE_CLAIM,
    CHANGE_BIND,
    CHANGE_CLOSE_REMOVED, /* the commit starts here */
    CHANGE_APPLY,
    CHANGE_CLOSE_MOVED,
    CHANGE_SETTLE,
    CHANGE_LINGER,
    CHANGE_DONE,
    CHANGE_ABANDON,
    CHANGE_FAILED,
};

struct change {
    struct service_table *table;
    struct registries *registries;
    /* The fault is NULL if the rules are in service. */
    void (*done)(struct change *change, size_t rules, const struct fault *fault);
    struct slices slices;
    enum change_phase phase;
    size_t position; /* within the phase */
    struct rule_set set;
    struct change_slot *slots; /* one for each rule */
    size_t reserves;
    const struct rule *announced_range, *pinned_range; /* the latest that had such a line */
    struct frontend_index index;
    struct diallers diallers;
    struct list *next_frontend; /* to be indexed */
    struct list leaving;        /* services that are about to retire */
    struct list lingering;      /* frontends that are out of service, but not empty */
    usec linger_until;
    bool is_hurried; /* it waits for nothing, and `done` is not called */
    struct fault fault;
};

void change_init(struct change *change, struct service_table *table, struct registries *registries,
                 void (*done)(struct change *change, size_t rules, const struct fault *fault));

/* Each of these takes over the rules, and needs the change to be idle. */

/* Does it all in slices, and then calls `done`. */
void change_start(struct change *change, struct rule_set *set);

/* Binds now, and leaves the rest to change_commit or change_cut_short. */
bool change_plan(struct change *change, struct rule_set *set, struct fault *fault);

void change_commit(struct change *change);

/* Abandons it now or, if the commit has started, finishes it now. Harmless when idle. */
void change_cut_short(struct change *change);

#endif
