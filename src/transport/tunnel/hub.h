/* A port on which agents arrive, with the tunnels that share it. It lives on the main thread. */
#ifndef TRANSPORT_TUNNEL_HUB_H
#define TRANSPORT_TUNNEL_HUB_H

#include "transport/tunnel/dispatch.h"

struct hub {
    struct list node;
    struct resolver *resolver;
    struct link_context *context;
    struct ip_list hosts;
    uint16_t port; /* as the rules have it, perhaps 0 */
    struct listener listener;
    struct rule_options options;
    struct endpoint endpoint; /* of its handshakes */
    struct list dispatchers;
    void *by_identity; /* the same, as a tsearch tree */
    struct list strangers;
    size_t stranger_count;
    size_t stranger_limit;
    struct timer retry;
    struct log_limit errors;
    bool is_in_service;
};

/* For the endpoint's address. It has no socket yet. NULL when memory is short. */
struct hub *hub_new(const struct endpoint *endpoint, struct resolver *resolver,
                    struct link_context *context);
bool hub_is_at(const struct hub *hub, const struct endpoint *endpoint);

/* Binds, but accepts nobody before a commit. */
bool hub_bind(struct hub *hub, struct fault *fault);

/* Finds or makes the endpoint's tunnel. */
bool hub_claim(struct hub *hub, const struct endpoint *endpoint, struct fault *fault);

/* Puts the claims into effect, or forgets them. Tunnels that were in service and are not claimed
 * move to the list, to close later. A hub that has no tunnel left is freed. */
void hub_settle(struct hub *hub, bool commits, struct list *retired);

#endif
