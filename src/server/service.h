/* One listening address with its current rule. It lives on the main thread, from the rule's first
 * load until the last client has left after its removal. */
#ifndef SERVER_SERVICE_H
#define SERVER_SERVICE_H

#include "connection/udp_server.h"
#include "server/acceptor.h"
#include "server/worker_pool.h"
#include "util/fd.h"

/* What all services share. */
struct service_shared {
    struct worker_pool workers;
    struct budget budget;
    struct inherited_fds inherited;
    size_t worker_count; /* with the main thread */
    struct list paused;  /* services that wait for room */
    usec warned_at;      /* of the last line about a shortage, or 0 */
};

struct service {
    struct list node;
    struct list pause_node;
    struct service_shared *shared;
    struct rule *rule;
    struct acceptor acceptor;
    struct connection_owner owner;
    struct admission admission;
    struct udp_server *udp; /* for datagrams */
    struct stats_meter meter;
    bool is_started;
    struct counters counters[]; /* one for each worker */
};

/* Binds, but accepts nobody yet. NULL on failure. */
struct service *service_open(struct service_shared *shared, struct rule *rule, bool overlaps,
                             struct fault *fault);

/* Whether the rule could take the service over, sockets and all. */
bool service_suits(const struct service *service, const struct rule *rule);

/* Serves new clients by this rule from now on. The first call starts it, and says so. */
void service_apply(struct service *service, struct rule *rule);

/* Has a paused service look for room again. */
void service_resume(struct service *service);

/* Takes the clients that are queued, and then no more. With `drains`, datagram flows go on. */
void service_retire(struct service *service, bool drains);

/* Closes its sockets, which ends its datagram flows. */
void service_close(struct service *service);

/* Once it has no clients. */
void service_free(struct service *service);

#endif
