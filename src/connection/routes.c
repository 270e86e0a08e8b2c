#include "connection/routes.h"

#include <stdio.h>
#include <stdlib.h>

#include "util/server_name.h"

static int compare_names(const void *first, const void *second)
{
    const struct route_name *a = first;
    const struct route_name *b = second;

    return strcmp(a->name, b->name);
}

static size_t find_exactly(const struct routes *routes, const char *name)
{
    const struct route_name key = {.name = name};
    const struct route_name *found =
        bsearch(&key, routes->names, routes->name_count, sizeof key, compare_names);

    return found != NULL ? found->route : ROUTE_NONE;
}

size_t routes_find(const struct routes *routes, const char *name)
{
    if (routes == NULL)
        return 0;
    const char *parent = strchr(name, '.');
    size_t route = find_exactly(routes, name);
    struct server_name wildcard;

    if (route == ROUTE_NONE && parent != NULL) {
        snprintf(wildcard.text, sizeof wildcard.text, "*%s", parent);
        route = find_exactly(routes, wildcard.text);
    }
    return route != ROUTE_NONE ? route : routes->fallback;
}

/* These options take effect before a client's name is known. */
static const char *find_disagreement(const struct rule_options *a, const struct rule_options *b)
{
    const struct {
        const char *option;
        bool agrees;
    } rows[] = {
        {"--accept-proxy", a->accept_proxy == b->accept_proxy},
        {"--keepalive", a->net.keepalive == b->net.keepalive},
        {"--recv-buffer", a->net.receive_buffer == b->net.receive_buffer},
        {"--send-buffer", a->net.send_buffer == b->net.send_buffer},
        {"--tos", a->net.tos == b->net.tos},
        {"--ttl", a->net.ttl == b->net.ttl},
        {"--min-ttl", a->net.min_ttl == b->net.min_ttl},
        {"--socket-debug", a->net.debug == b->net.debug},
        {"--unix-mode", a->net.unix_mode == b->net.unix_mode},
        {"--unix-owner",
         a->net.owner.user == b->net.owner.user && a->net.owner.group == b->net.owner.group},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        if (!rows[i].agrees)
            return rows[i].option;
    }
    return NULL;
}

static bool add_route(struct routes *routes, struct rule *const rules[], struct fault *fault)
{
    struct rule *rule = rules[routes->count];
    const struct word_list *names = &rule->options.sni;
    const char *option = find_disagreement(&rules[0]->options, &rule->options);

    if (names->count == 0 && routes->fallback != ROUTE_NONE)
        return FAIL_USAGE(fault, "%s is already in use by line %lu",
                          address_name(&rule->left.address).text, rules[routes->fallback]->line);
    if (option != NULL)
        return FAIL_USAGE(fault, "%s must be the same as in line %lu, which shares %s", option,
                          rules[0]->line, address_name(&rule->left.address).text);
    rule->leader = rules[0]->leader;
    rule->route = routes->count++;
    routes->are_all_unsure &= rule->is_unsure;
    if (names->count == 0)
        routes->fallback = rule->route;
    for (size_t i = 0; i < names->count; i++)
        routes->names[routes->name_count++] = (struct route_name){names->items[i], rule->route};
    return true;
}

static bool refuse_repeats(const struct rule_set *set, struct rule *const rules[],
                           struct fault *fault)
{
    const struct routes *routes = rules[0]->routes;

    for (size_t i = 1; i < routes->name_count; i++) {
        const struct route_name *a = &routes->names[i - 1];
        const struct route_name *b = &routes->names[i];

        if (compare_names(a, b) != 0)
            continue;
        if (a->route == b->route)
            fault_record(fault, STATUS_USAGE, 0, "--sni %s is given twice", a->name);
        else
            fault_record(fault, STATUS_USAGE, 0, "--sni %s is already in use by line %lu", a->name,
                         rules[size_min(a->route, b->route)]->line);
        return rule_blame(set, rules[a->route > b->route ? a->route : b->route], fault);
    }
    return true;
}

bool routes_build(const struct rule_set *set, struct rule *const rules[], size_t count,
                  struct fault *fault)
{
    size_t names = 0;

    for (size_t i = 0; i < count; i++)
        names += rules[i]->options.sni.count;
    if (count == 1 && names == 0)
        return true;
    struct routes *routes = malloc(sizeof *routes + names * sizeof(struct route_name));
    if (routes == NULL)
        return FAIL_MEMORY(fault);
    *routes = (struct routes){.fallback = ROUTE_NONE, .are_all_unsure = true};
    rules[0]->routes = routes;
    while (routes->count < count) {
        if (!add_route(routes, rules, fault))
            return rule_blame(set, rules[routes->count], fault);
    }
    qsort(routes->names, names, sizeof(struct route_name), compare_names);
    return refuse_repeats(set, rules, fault);
}
