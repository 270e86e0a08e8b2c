/* Keeps spare links to a hub, and has a listener take the clients that come over them. It lives on
 * the main thread. */
#ifndef TRANSPORT_TUNNEL_AGENT_H
#define TRANSPORT_TUNNEL_AGENT_H

#include "transport/tunnel/settings.h"

struct agent {
    struct link_set links;
    struct resolver *resolver;
    /* What it dials. The options point into the current rule. */
    struct endpoint hub;
    struct rule_options options;
    struct ip_list no_sources;
    char identity[sizeof((struct tunnel_settings *)0)->identity];
    struct list dials;
    struct timer retry;
    usec backoff;
    usec retry_at;
    size_t demand;        /* the hub's latest count of waiting clients */
    size_t fewest_spares; /* since the last trim */
    unsigned ticks;
    bool is_reachable; /* the latest dial succeeded */
    bool is_announced;
    struct fault complaint; /* the last one that was logged */
    /* Links that have a client. The listener's socket is readable while there are any. */
    struct list backlog;
    size_t backlog_count;
    int bell; /* that socket's other end, or -1 */
    /* The registry's own. */
    struct list node;
    struct address address;
    const struct endpoint *claimant; /* in the rules that are being loaded; or NULL */
    bool is_in_service;
};

/* With one reference, to its links. NULL when memory is short. */
struct agent *agent_new(const struct endpoint *endpoint, struct resolver *resolver,
                        struct link_context *context);

/* Dials by this endpoint's key and options from now on, while it has a listener. They are borrowed
 * until the next call, or agent_stop. */
void agent_apply(struct agent *agent, const struct endpoint *endpoint);

/* Dials no more. Its links close with its listener. */
void agent_stop(struct agent *agent);

/* The transport's operations. */
listener_method agent_listen;
bool agent_accept(struct accept_request request, int fd, struct accepted *client);
void agent_adopt(struct stream *stream, struct loop *loop);

#endif
