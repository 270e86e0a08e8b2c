/* The clients of a datagram relay: found by route, and ordered by how long they have been quiet. */
#ifndef CONNECTION_FLOW_TABLE_H
#define CONNECTION_FLOW_TABLE_H

#include "io/datagram.h"

/* A flow is new until its client has sent a second time. A flood of sources never gets further. */
enum flow_age { FLOW_NEW, FLOW_ESTABLISHED, FLOW_AGES };

struct flow_entry {
    struct flow_entry *next_in_bucket;
    struct list node;
    struct datagram_route route;
    size_t socket; /* which of the listener's */
    enum flow_age age;
    usec last_traffic;
};

struct flow_table {
    struct flow_entry **buckets;
    size_t bucket_count;
    size_t count;
    uint64_t seed;
    struct list by_age[FLOW_AGES]; /* the quietest first */
};

void flow_table_init(struct flow_table *table);

/* The entries are their owner's. */
void flow_table_destroy(struct flow_table *table);

struct flow_entry *flow_table_find(const struct flow_table *table,
                                   const struct datagram_route *route);

/* False when memory is short. */
bool flow_table_add(struct flow_table *table, struct flow_entry *entry);
void flow_table_remove(struct flow_table *table, struct flow_entry *entry);

/* Records traffic, and a change of the entry's age. */
void flow_table_touch(struct flow_table *table, struct flow_entry *entry, usec now);

/* NULL if there is none of that age. */
struct flow_entry *flow_table_quietest(const struct flow_table *table, enum flow_age age);

#endif
