/* All services, and the change from one set of rules to the next. */
#ifndef SERVER_ROSTER_H
#define SERVER_ROSTER_H

#include "server/service.h"

struct roster {
    struct house house;
    struct list active;  /* in the order of their rules */
    struct list retired; /* until their last client has left */
    struct totals past;  /* of those that are gone */
    struct stats_meter meter;
    bool is_draining;
};

/* A service for each rule of a set: one that is active, or one that is newly bound. */
struct roster_plan {
    const struct rule_set *set;
    struct service **services;
};

void roster_init(struct roster *roster, struct worker *main, size_t workers);

/* Once it has stopped. */
void roster_destroy(struct roster *roster);

/* All or nothing: after a failure every service is as it was. Commit before the loop's next turn.
 */
bool roster_plan(struct roster *roster, const struct rule_set *set, struct roster_plan *plan,
                 struct fault *fault);
void roster_commit(struct roster *roster, struct roster_plan *plan);

/* For a plan that is not to be committed. Harmless on a zeroed or committed one. */
void roster_abandon(struct roster *roster, struct roster_plan *plan);

/* Takes no more clients, and is drained once those that it has are gone. */
void roster_drain(struct roster *roster);
bool roster_is_drained(const struct roster *roster);

/* Closes all listeners, and ends all clients and workers. The counts stay. */
void roster_stop(struct roster *roster);

/* After clients have left: resumes what is paused, and frees what is retired and empty. */
void roster_review(struct roster *roster);

/* A line for each rule, if asked, and then the total. */
void roster_report(struct roster *roster, bool per_rule);

#endif
