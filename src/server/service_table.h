/* All services, and the change from one set of rules to the next. */
#ifndef SERVER_SERVICE_TABLE_H
#define SERVER_SERVICE_TABLE_H

#include "server/service.h"

struct service_table {
    struct service_shared shared;
    struct list active;  /* in the order of their rules */
    struct list retired; /* until their last client has left */
    struct totals past;  /* of those that are gone */
    struct stats_meter meter;
    bool is_draining;
};

/* A service for each rule of a set: one that is active, or one that is newly bound. */
struct service_plan {
    const struct rule_set *set;
    struct service **services;
};

void service_table_init(struct service_table *table, struct worker *main, size_t workers);

/* Once it has stopped. */
void service_table_destroy(struct service_table *table);

/* All or nothing: after a failure every service is as it was. Commit before the loop's next turn.
 */
bool service_table_plan(struct service_table *table, const struct rule_set *set,
                        struct service_plan *plan, struct fault *fault);
void service_table_commit(struct service_table *table, struct service_plan *plan);

/* For a plan that is not to be committed. Harmless on a zeroed or committed one. */
void service_table_abandon(struct service_table *table, struct service_plan *plan);

/* Takes no more clients, and is drained once those that it has are gone. */
void service_table_drain(struct service_table *table);
bool service_table_is_drained(const struct service_table *table);

/* Closes all listeners, and ends all clients and workers. The counts stay. */
void service_table_stop(struct service_table *table);

/* After clients have left: resumes what is paused, and frees what is retired and empty. */
void service_table_review(struct service_table *table);

/* A line for each rule, if asked, and then the total. */
void service_table_report(struct service_table *table, bool per_rule);

#endif
