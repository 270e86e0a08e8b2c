/* One rule in service, with its clients and counters. It lives on the main thread, from the rule's
 * first load, through reloads, until the last client has left after its removal. */
#ifndef SERVER_SERVICE_H
#define SERVER_SERVICE_H

#include "connection/connection.h"
#include "server/worker_pool.h"
#include "util/fd.h"

/* What all services and frontends share. */
struct service_shared {
    struct worker_pool workers;
    struct budget budget;
    long descriptor_limit;
    struct list paused;   /* frontends that wait for room */
    struct list queueing; /* services whose clients do */
    usec warned_at;       /* of the last line about a shortage, or 0 */
    /* Of clients that no rule took. */
    struct counters strays;
    struct log_limit stray_errors;
};

struct service {
    struct list node;
    struct list leaving_node;
    struct service_shared *shared;
    struct rule *rule;
    struct rule *other_rule; /* during a reload: the next one, and later the previous one */
    struct connection_owner owner;
    struct admission admission;
    struct redial *redial; /* of a rule that has no listener; or NULL */
    struct stats_meter meter;
    struct list queue; /* clients that wait for --max-conns; they count in the admission */
    struct list queueing_node;
    long queued;
    bool keeps_queue; /* when it retires, since its rule has only moved */
    bool is_announced;
    struct counters counters; /* of the main thread */
};

/* NULL when memory is short. */
struct service *service_new(struct service_shared *shared, struct rule *rule);

/* Once it has no clients. */
void service_free(struct service *service);

/* The listener's address, with the service's own protocol. */
struct address service_address(const struct service *service, const struct listener *listener);

/* Once, before its first client: its address, followed by its first --sni if it has one. */
void service_set_name(struct service *service, const struct listener *listener);

/* Its name, or for one port of a range that of the whole range. */
struct address_name service_line_name(const struct service *service);

bool service_is_at_max_conns(const struct service *service);

/* Whether a new client would be served at once. */
bool service_has_room(const struct service *service);

/* Takes over a client that counts as accepted. Without room, it waits in the queue or is reset. */
void service_take(struct service *service, struct accepted client);

/* Serves the queue as far as there is room. */
void service_advance_queue(struct service *service);

/* Adds the clients in the queue. */
void service_extend_census(const struct service *service, struct census *census);

/* Resets the clients in the queue. */
void service_clear_queue(struct service *service);

/* Clears the queue unless it keeps it, or the connection that it dialled, and gives the reserve of
 * descriptors up. */
void service_retire(struct service *service);

static inline struct loop *service_loop(const struct service_shared *shared)
{
    return &shared->workers.main->loop;
}

#endif
