#include "connection/conflicts.h"

#include <stdlib.h>
#include <strings.h>

static bool hosts_overlap(const struct ip_list *a, const struct ip_list *b)
{
    for (size_t i = 0; i < a->count * b->count; i++) {
        const union ip *x = &a->items[i / b->count];
        const union ip *y = &b->items[i % b->count];

        if (x->any.sa_family == y->any.sa_family &&
            (ip_is_wildcard(x) || ip_is_wildcard(y) || ip_same_host(x, y)))
            return true;
    }
    return false;
}

int conflicts_compare(const struct address *a, const struct address *b)
{
    const int kinds[] = {a->kind == ADDRESS_BARE_PORT ? ADDRESS_HOST : (int)a->kind,
                         b->kind == ADDRESS_BARE_PORT ? ADDRESS_HOST : (int)b->kind};

    if (a->port != b->port)
        return a->port - b->port;
    if (kinds[0] != kinds[1])
        return kinds[0] - kinds[1];
    if (a->kind == ADDRESS_UNIX)
        return strcmp(a->host, b->host);
    if (a->kind == ADDRESS_DESCRIPTOR)
        return a->descriptor - b->descriptor;
    return address_is_datagram(a) - address_is_datagram(b);
}

/* Only what is plain without a lookup. */
static bool leads_back(const struct rule *rule, const struct address *target)
{
    struct ip_list hosts = {0};

    if (rule->options.proxy.kind != PROXY_NONE ||
        conflicts_compare(&rule->left.address, target) != 0)
        return false;
    const char *host = strcasecmp(target->host, "localhost") == 0 ? "127.0.0.1" : target->host;
    hosts.count = ip_parse(&hosts.items[0], host) && ip_is_loopback(&hosts.items[0]);
    return target->kind == ADDRESS_UNIX || hosts_overlap(&rule->hosts, &hosts);
}

static bool refuse_loop(const struct rule *rule, struct fault *fault)
{
    for (size_t i = 0; rule->left.listens && i < rule->target_count; i++) {
        const struct address *address = &rule->targets[i].address;

        if (leads_back(rule, address))
            return FAIL_USAGE(fault, "'%s': the relay would forward to itself",
                              address_name(address).text);
    }
    return true;
}

static int compare_rules(const void *first, const void *second)
{
    const struct rule *a = *(struct rule *const *)first;
    const struct rule *b = *(struct rule *const *)second;
    const int order = conflicts_compare(&a->left.address, &b->left.address);

    return order != 0 ? order : (a->line > b->line) - (a->line < b->line);
}

/* The first of the sorted rules before `index` that is in that one's way, or NULL. */
static const struct rule *find_rival(struct rule *const sorted[], size_t index)
{
    const struct rule *rule = sorted[index];

    if (rule->hosts.count > 0 && rule->left.address.port == 0)
        return NULL;
    while (index > 0 &&
           conflicts_compare(&sorted[--index]->left.address, &rule->left.address) == 0) {
        if (rule->hosts.count == 0 || hosts_overlap(&sorted[index]->hosts, &rule->hosts))
            return sorted[index];
    }
    return NULL;
}

static bool refuse_rivals(const struct rule_set *set, struct fault *fault)
{
    struct rule **sorted = calloc(set->count, sizeof(struct rule *));
    const struct rule *rival = NULL;

    if (sorted == NULL)
        return FAIL_MEMORY(fault);
    memcpy(sorted, set->rules, set->count * sizeof(struct rule *));
    qsort(sorted, set->count, sizeof(struct rule *), compare_rules);
    for (size_t i = 1; i < set->count && rival == NULL; i++) {
        rival = find_rival(sorted, i);
        if (rival == NULL)
            continue;
        fault_record(fault, STATUS_USAGE, 0, "%s is already in use by line %lu",
                     address_name(&sorted[i]->left.address).text, rival->line);
        rule_blame(set, sorted[i], fault);
    }
    free(sorted);
    return rival == NULL;
}

bool conflicts_refuse(const struct rule_set *set, struct fault *fault)
{
    for (size_t i = 0; i < set->count; i++) {
        if (!refuse_loop(set->rules[i], fault))
            return rule_blame(set, set->rules[i], fault);
    }
    return set->count < 2 || refuse_rivals(set, fault);
}

bool conflicts_same_listener(const struct rule *a, const struct rule *b)
{
    if (conflicts_compare(&a->left.address, &b->left.address) != 0 ||
        a->hosts.count != b->hosts.count ||
        address_is_datagram(&a->left.address) != address_is_datagram(&b->left.address))
        return false;
    for (size_t i = 0; i < a->hosts.count; i++) {
        if (!ip_same_host(&a->hosts.items[i], &b->hosts.items[i]))
            return false;
    }
    return true;
}
