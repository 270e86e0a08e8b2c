/* One tunnel of a hub: gives each waiting client a link that an agent has confirmed. */
#ifndef TRANSPORT_TUNNEL_DISPATCH_H
#define TRANSPORT_TUNNEL_DISPATCH_H

#include "transport/tunnel/settings.h"

struct dispatcher {
    struct link_set links;
    struct list waiting; /* requests that want a link */
    struct list offered; /* those that wait for a confirmation */
    size_t waiting_count;
    usec suspect_before; /* a link that was last heard before this may be dead */
    bool has_agent;
    struct timer grace;
    /* The hub's own. */
    struct list node;
    char identity[sizeof((struct tunnel_settings *)0)->identity];
    const struct endpoint *claimant; /* in the rules that are being loaded; or NULL */
    bool is_in_service;
};

/* With one reference, to its links. NULL when memory is short. */
struct dispatcher *dispatcher_new(struct loop *loop, struct link_context *context,
                                  const struct address *address);

/* Takes over a stream whose handshake is done. */
void dispatcher_add_link(struct dispatcher *dispatcher, struct stream *tls, const union ip *agent);

/* Gives clients that are on their way a moment to get a link, and then closes. Its node may be on
 * a list until then. */
void dispatcher_retire(struct dispatcher *dispatcher);

/* Fails the clients that wait, takes its node off its list, and drops the first reference. */
void dispatcher_close(struct dispatcher *dispatcher);

/* The transport's operations, on any thread. */
void dispatcher_open(struct opener *opener);
void dispatcher_cancel(struct opener *opener);

#endif
