/* One listening address: it accepts, and asks its routes which service gets the client. It lives on
 * the main thread, and through every reload that keeps the address. */
#ifndef SERVER_FRONTEND_H
#define SERVER_FRONTEND_H

#include "connection/udp_server.h"
#include "server/acceptor.h"
#include "server/router.h"
#include "server/service.h"

struct frontend {
    struct acceptor acceptor; /* first; its rule is the first service's, and has the routes */
    struct list node;
    struct list pause_node;
    struct service_shared *shared;
    struct service **services; /* one for each route; NULL until it is in service */
    struct router router;
    struct udp_server *udp; /* for datagrams */
    bool has_moved; /* its backlog is about to go, so clients wait in their services' queues */
};

/* Binds for a new service, but accepts nobody yet. NULL on failure. For `overlaps`, see
 * listener_request. */
struct frontend *frontend_open(struct service *first, bool overlaps, struct fault *fault);

/* Whether the rule could take the frontend over, sockets and all. */
bool frontend_suits(const struct frontend *frontend, const struct rule *rule);

/* For one that was opened with `overlaps`: takes over those of the old one's sockets that serve its
 * own addresses. */
void frontend_succeed(struct frontend *frontend, struct frontend *old);

/* Gives new clients to these services from now on, and takes over the array. */
void frontend_serve(struct frontend *frontend, struct service **services);

/* Has a paused frontend go on, if there is room. */
void frontend_review(struct frontend *frontend);

/* For one whose port has gone to a successor: takes only the clients that are in the middle of
 * connecting. False if there can be none, or the system needs no such care. */
bool frontend_linger(struct frontend *frontend);

/* Takes the clients that are queued, and then no more. With `drains`, datagram flows go on. */
void frontend_retire(struct frontend *frontend, bool drains);

/* Closes its sockets, which ends its datagram flows, and resets the clients that it still holds.
 * The services stay. */
void frontend_free(struct frontend *frontend);

static inline const struct rule *frontend_rule(const struct frontend *frontend)
{
    return frontend->acceptor.rule;
}

#endif
