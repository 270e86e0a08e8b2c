/* Which of the rules that share a listening address gets a client, by the name that it asks for.
 * A route is a rule's position among them. */
#ifndef CONNECTION_ROUTES_H
#define CONNECTION_ROUTES_H

#include "connection/rule.h"

#define ROUTE_NONE SIZE_MAX

struct route_name {
    const char *name; /* belongs to its rule */
    size_t route;
};

/* One allocation. */
struct routes {
    size_t count;
    size_t fallback;     /* the rule without --sni, or ROUTE_NONE */
    bool are_all_unsure; /* of their privacy */
    size_t name_count;
    struct route_name names[]; /* sorted */
};

/* For all the set's rules of one listening address, in the order of their lines. Refuses them if
 * they can't share it. If any has --sni, the first gets the routes. */
bool routes_build(const struct rule_set *set, struct rule *const rules[], size_t count,
                  struct fault *fault);

/* The route of a client that asks for this name, which is empty for none; or ROUTE_NONE. With NULL
 * for the routes, the only rule gets everybody. */
size_t routes_find(const struct routes *routes, const char *name);

static inline size_t routes_count(const struct routes *routes)
{
    return routes != NULL ? routes->count : 1;
}

#endif
