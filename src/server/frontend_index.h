/* Finds the frontends in service that a reload's rules can take over, each in constant time. */
#ifndef SERVER_FRONTEND_INDEX_H
#define SERVER_FRONTEND_INDEX_H

#include "server/frontend.h"

enum frontend_key { KEY_WORDS, KEY_LISTENER, KEY_PORT, FRONTEND_KEYS };

struct frontend_entry {
    struct list nodes[FRONTEND_KEYS];
    struct frontend *frontend; /* NULL once it is taken out */
    bool has_successor;
};

/* Starts out zeroed. */
struct frontend_index {
    struct frontend_entry *entries;
    size_t count;
    struct list *buckets;
    size_t bucket_count;
};

/* Makes room for that many. False when memory is short. */
bool frontend_index_init(struct frontend_index *index, size_t count);
void frontend_index_destroy(struct frontend_index *index);
void frontend_index_add(struct frontend_index *index, struct frontend *frontend);

/* Takes the entry out, and returns its frontend. */
struct frontend *frontend_index_take(struct frontend_entry *entry);

/* Takes out the oldest frontend that suits the rule: with KEY_WORDS only one whose rule was written
 * the same, and with KEY_LISTENER any. NULL if there is none. */
struct frontend *frontend_index_claim(struct frontend_index *index, struct rule *rule,
                                      enum frontend_key key);

/* The unclaimed entries that hold the rule's port: the first after NULL, and NULL after the last.
 */
struct frontend_entry *frontend_index_next_on_port(const struct frontend_index *index,
                                                   const struct rule *rule,
                                                   const struct frontend_entry *previous);

#endif
