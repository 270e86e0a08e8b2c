/* The last good answer for each name. Any thread may call in. */
#ifndef NET_NAME_CACHE_H
#define NET_NAME_CACHE_H

#include <pthread.h>

#include "util/address.h"
#include "util/clock.h"
#include "util/ip.h"
#include "util/list.h"

/* What is looked up. It is the first member of whatever a tree of tsearch holds by name. */
struct name_key {
    uint32_t hash;
    int family;
    char host[ADDRESS_HOST_SIZE];
};

struct name_key name_key_make(const char *host, int family);
int name_key_compare(const void *first, const void *second);

struct name_cache {
    pthread_mutex_t mutex;
    void *tree;
    struct list by_use; /* the least recently used first */
    size_t count;
};

enum name_state { NAME_UNKNOWN, NAME_STALE, NAME_FRESH };

void name_cache_init(struct name_cache *cache);
void name_cache_destroy(struct name_cache *cache);

/* Leaves the answer alone if the name is unknown. */
enum name_state name_cache_get(struct name_cache *cache, const struct name_key *key,
                               struct ip_list *answer);

/* The answer is fresh for a second. An empty one has the name forgotten. */
void name_cache_put(struct name_cache *cache, const struct name_key *key,
                    const struct ip_list *answer);

#endif
