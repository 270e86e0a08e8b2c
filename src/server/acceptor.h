/* Takes the clients of a listener, as far as there is room and --allow lets them in. */
#ifndef SERVER_ACCEPTOR_H
#define SERVER_ACCEPTOR_H

#include "connection/connection.h"

struct acceptor;

struct acceptor_hooks {
    bool (*has_room)(const struct acceptor *acceptor);
    /* Takes over the client's stream. May close the acceptor. */
    void (*on_client)(struct acceptor *acceptor, struct accepted client);
    /* A client waits, and the acceptor has paused until acceptor_resume. After an error, which is
     * a shortage in the system, it also tries again by itself. */
    void (*on_pause)(struct acceptor *acceptor, int error);
};

struct acceptor {
    struct listener listener;
    const struct rule *rule; /* borrowed; its owner may replace it */
    struct loop *loop;
    struct service_stats *stats; /* NULL where on_client finds the rule, and asks acceptor_admits */
    const struct acceptor_hooks *hooks;
    struct timer retry;
    bool is_watching;
};

void acceptor_init(struct acceptor *acceptor, struct loop *loop, struct service_stats *stats,
                   const struct acceptor_hooks *hooks);

/* Binds the rule's left endpoint, but accepts nobody yet. For `overlaps`, see listener_request. */
bool acceptor_bind(struct acceptor *acceptor, const struct rule *rule, bool overlaps,
                   struct fault *fault);

/* Counts the client, and resets it if the rule's --allow or --deny shuts it out. */
bool acceptor_admits(const struct acceptor *acceptor, const struct rule *rule,
                     struct service_stats *stats, struct accepted *client);

void acceptor_resume(struct acceptor *acceptor);
void acceptor_pause(struct acceptor *acceptor);

/* Takes all clients that are queued, as far as there is room. */
void acceptor_take_queued(struct acceptor *acceptor);

/* Harmless when it is closed, or was never bound. */
void acceptor_close(struct acceptor *acceptor);

static inline struct log_subject acceptor_subject(const struct service_stats *stats,
                                                  const struct accepted *client)
{
    return (struct log_subject){.id = client->id, .rule = stats->name.text, .peer = client->peer};
}

#endif
