#include "net/name_cache.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#define FRESH_FOR SECOND

/* Only rules bring names in, but reloads may bring new ones for ever. */
enum { NAMES_MAX = 65536 };

struct cached_name {
    struct name_key key;
    struct list node;
    usec fresh_until;
    struct ip_list answer;
};

struct name_key name_key_make(const char *host, int family)
{
    struct name_key key = {.family = family};

    for (size_t i = 0; host[i] != '\0' && i < sizeof key.host - 1; i++) {
        key.host[i] = host[i];
        key.hash = (key.hash ^ (unsigned char)host[i]) * UINT32_C(0x9e3779b1);
    }
    return key;
}

/* Some systems don't balance their trees. The hash keeps those shallow when names come sorted. */
int name_key_compare(const void *first, const void *second)
{
    const struct name_key *a = first;
    const struct name_key *b = second;

    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    return a->family != b->family ? a->family - b->family : strcmp(a->host, b->host);
}

static struct cached_name *find(struct name_cache *cache, const struct name_key *key)
{
    struct cached_name *const *found = tfind(key, &cache->tree, name_key_compare);

    if (found == NULL)
        return NULL;
    list_remove(&(*found)->node);
    list_append(&cache->by_use, &(*found)->node);
    return *found;
}

static void forget(struct name_cache *cache, struct cached_name *name)
{
    tdelete(name, &cache->tree, name_key_compare);
    list_remove(&name->node);
    cache->count--;
    free(name);
}

/* NULL when memory is short. */
static struct cached_name *add(struct name_cache *cache, const struct name_key *key)
{
    struct cached_name *name = malloc(sizeof *name);

    if (name == NULL)
        return NULL;
    name->key = *key;
    if (tsearch(name, &cache->tree, name_key_compare) == NULL) {
        free(name);
        return NULL;
    }
    if (cache->count == NAMES_MAX)
        forget(cache, CONTAINER_OF(cache->by_use.next, struct cached_name, node));
    list_append(&cache->by_use, &name->node);
    cache->count++;
    return name;
}

void name_cache_init(struct name_cache *cache)
{
    *cache = (struct name_cache){0};
    pthread_mutex_init(&cache->mutex, NULL);
    list_init(&cache->by_use);
}

void name_cache_destroy(struct name_cache *cache)
{
    LIST_EACH (node, &cache->by_use)
        forget(cache, CONTAINER_OF(node, struct cached_name, node));
    pthread_mutex_destroy(&cache->mutex);
}

enum name_state name_cache_get(struct name_cache *cache, const struct name_key *key,
                               struct ip_list *answer)
{
    enum name_state state = NAME_UNKNOWN;

    pthread_mutex_lock(&cache->mutex);
    const struct cached_name *name = find(cache, key);
    if (name != NULL) {
        *answer = name->answer;
        state = clock_now() <= name->fresh_until ? NAME_FRESH : NAME_STALE;
    }
    pthread_mutex_unlock(&cache->mutex);
    return state;
}

void name_cache_put(struct name_cache *cache, const struct name_key *key,
                    const struct ip_list *answer)
{
    pthread_mutex_lock(&cache->mutex);
    struct cached_name *name = find(cache, key);
    if (name == NULL && answer->count > 0)
        name = add(cache, key);
    if (name != NULL && answer->count > 0) {
        name->answer = *answer;
        name->fresh_until = clock_now() + FRESH_FOR;
    } else if (name != NULL) {
        forget(cache, name);
    }
    pthread_mutex_unlock(&cache->mutex);
}
