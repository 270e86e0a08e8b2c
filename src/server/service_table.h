/* All frontends and services. */
#ifndef SERVER_SERVICE_TABLE_H
#define SERVER_SERVICE_TABLE_H

#include "server/frontend.h"

struct service_table {
    struct service_shared shared;
    struct list frontends;
    struct list active;  /* services, in the order of their rules */
    struct list retired; /* until their last client has left */
    struct totals past;  /* of those that are gone */
    bool is_draining;
};

void service_table_init(struct service_table *table, struct worker *main);

/* Once it has stopped. */
void service_table_destroy(struct service_table *table);

/* For a service that no frontend leads to any more. */
void service_table_retire(struct service_table *table, struct service *service);

/* Takes no more clients, and is drained once those that it has are gone. */
void service_table_drain(struct service_table *table);
bool service_table_is_drained(const struct service_table *table);

/* Closes all listeners, and ends all clients and workers. The counts stay. */
void service_table_stop(struct service_table *table);

/* After clients have left: resumes what is paused, and frees what is retired and empty. */
void service_table_review(struct service_table *table);

/* The counts of the whole process, with those of rules that are gone. */
struct totals service_table_totals(const struct service_table *table);

static inline struct service *service_of(struct list *node)
{
    return CONTAINER_OF(node, struct service, node);
}

static inline struct frontend *frontend_of(struct list *node)
{
    return CONTAINER_OF(node, struct frontend, node);
}

#endif
