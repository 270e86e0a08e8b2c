/* Intrusive circular lists. A head is a node that belongs to no item. */
#ifndef UTIL_LIST_H
#define UTIL_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* The struct of the given type in which *pointer is the given member. */
#define CONTAINER_OF(pointer, type, member) \
    ((type *)list_step_back(pointer, offsetof(type, member)))

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Visits every node. The body may remove or free the current one, and no other. */
#define LIST_EACH(node, head)                                                                 \
    for (struct list * (node) = (head)->next, *node##_after = (node)->next; (node) != (head); \
         (node) = node##_after, node##_after = (node)->next)

struct list {
    struct list *prev;
    struct list *next;
};

static inline void *list_step_back(void *member, size_t offset)
{
    return (char *)member - offset;
}

static inline void list_init(struct list *node)
{
    node->prev = node;
    node->next = node;
}

/* For a head: it has no items. For an item's node: it is on no list. */
static inline bool list_is_empty(const struct list *node)
{
    return node->next == node;
}

static inline void list_append(struct list *head, struct list *node)
{
    node->prev = head->prev;
    node->next = head;
    head->prev->next = node;
    head->prev = node;
}

/* Harmless on a node that is on no list. */
static inline void list_remove(struct list *node)
{
    node->prev->next = node->next;
    node->next->prev = node->prev;
    list_init(node);
}

#endif
