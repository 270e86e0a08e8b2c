/* Name lookup. Answers have port 0, and alternate between the families. */
#ifndef NET_RESOLVE_H
#define NET_RESOLVE_H

#include "io/loop.h"
#include "net/name_cache.h"
#include "net/sockets.h"

/* Blocks, unless the host is an address already. */
bool resolve_now(const char *host, const struct net_options *options, struct ip_list *answer,
                 struct fault *fault);

/* One loop's lookups. Those of the same name share a thread, and its answer for a second. An older
 * answer stands in while the system's resolver is slow, or fails for the time being. */
struct resolver {
    struct loop *loop;
    void *questions; /* a tree of those under way */
    struct name_cache *cache;
    struct name_cache own_cache;
};

struct lookup {
    struct list node;
    struct ip_list answer; /* empty if it failed */
    struct fault *fault;
    void (*done)(struct lookup *lookup);
};

void resolver_init(struct resolver *resolver, struct loop *loop);

/* Has it keep its answers with those of another, which must outlast it. */
static inline void resolver_share(struct resolver *resolver, const struct resolver *other)
{
    resolver->cache = other->cache;
}

/* All lookups must be done or cancelled. Does not wait for threads. */
void resolver_destroy(struct resolver *resolver);

void lookup_init(struct lookup *lookup, struct fault *fault, void (*done)(struct lookup *lookup));

/* May call `done` before it returns. */
void lookup_start(struct lookup *lookup, struct resolver *resolver, const char *host,
                  const struct net_options *options);

static inline bool lookup_is_pending(const struct lookup *lookup)
{
    return !list_is_empty(&lookup->node);
}

static inline void lookup_cancel(struct lookup *lookup)
{
    list_remove(&lookup->node);
}

#endif
