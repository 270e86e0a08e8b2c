#include "connection/flow_table.h"

#include <stdlib.h>

enum { FIRST_BUCKETS = 16 };

/* Seeded, so that nobody can choose sources that share a bucket. */
static struct flow_entry **bucket_of(const struct flow_table *table,
                                     const struct socket_address *peer)
{
    const struct bytes key =
        ip_is_set(&peer->ip) ? ip_raw(&peer->ip) : (struct bytes){(const char *)peer, peer->size};
    uint64_t hash = table->seed + ip_port(&peer->ip);

    for (size_t i = 0; i < key.size; i++) {
        hash = (hash ^ (unsigned char)key.data[i]) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return &table->buckets[hash & (table->bucket_count - 1)];
}

static void link_entry(struct flow_table *table, struct flow_entry *entry)
{
    struct flow_entry **bucket = bucket_of(table, &entry->route.peer);

    entry->next_in_bucket = *bucket;
    *bucket = entry;
}

static bool grow(struct flow_table *table)
{
    const size_t count = table->bucket_count > 0 ? 2 * table->bucket_count : FIRST_BUCKETS;
    struct flow_entry **buckets = calloc(count, sizeof(struct flow_entry *));

    if (buckets == NULL)
        return false;
    free(table->buckets);
    table->buckets = buckets;
    table->bucket_count = count;
    for (enum flow_age age = 0; age < FLOW_AGES; age++) {
        LIST_EACH (node, &table->by_age[age])
            link_entry(table, CONTAINER_OF(node, struct flow_entry, node));
    }
    return true;
}

void flow_table_init(struct flow_table *table)
{
    *table = (struct flow_table){.seed = (uint64_t)clock_now() * (uintptr_t)&table};
    for (enum flow_age age = 0; age < FLOW_AGES; age++)
        list_init(&table->by_age[age]);
}

void flow_table_destroy(struct flow_table *table)
{
    free(table->buckets);
}

struct flow_entry *flow_table_find(const struct flow_table *table,
                                   const struct datagram_route *route)
{
    struct flow_entry *entry = table->count > 0 ? *bucket_of(table, &route->peer) : NULL;

    while (entry != NULL && !datagram_route_equal(&entry->route, route))
        entry = entry->next_in_bucket;
    return entry;
}

bool flow_table_add(struct flow_table *table, struct flow_entry *entry)
{
    if (table->count == table->bucket_count && !grow(table))
        return false;
    link_entry(table, entry);
    list_append(&table->by_age[entry->age], &entry->node);
    table->count++;
    return true;
}

void flow_table_remove(struct flow_table *table, struct flow_entry *entry)
{
    struct flow_entry **link = bucket_of(table, &entry->route.peer);

    while (*link != entry)
        link = &(*link)->next_in_bucket;
    *link = entry->next_in_bucket;
    list_remove(&entry->node);
    table->count--;
}

void flow_table_touch(struct flow_table *table, struct flow_entry *entry, usec now)
{
    entry->last_traffic = now;
    list_remove(&entry->node);
    list_append(&table->by_age[entry->age], &entry->node);
}

struct flow_entry *flow_table_quietest(const struct flow_table *table, enum flow_age age)
{
    const struct list *head = &table->by_age[age];

    return list_is_empty(head) ? NULL : CONTAINER_OF(head->next, struct flow_entry, node);
}
