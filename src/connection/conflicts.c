#include "connection/conflicts.h"

#include <stdlib.h>
#include <strings.h>

#include "connection/routes.h"
#include "net/multicast.h"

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
    if (a->kind == ADDRESS_TUNNEL)
        return address_compare_tunnels(a, b);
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

/* By family, and then with the wildcard first. */
static int compare_hosts(const union ip *a, const union ip *b)
{
    if (a->any.sa_family != b->any.sa_family)
        return a->any.sa_family - b->any.sa_family;
    const int order = ip_is_set(a) ? memcmp(ip_raw(a).data, ip_raw(b).data, ip_raw(a).size) : 0;
    if (order != 0 || a->any.sa_family != AF_INET6)
        return order;
    return (a->v6.sin6_scope_id > b->v6.sin6_scope_id) -
           (a->v6.sin6_scope_id < b->v6.sin6_scope_id);
}

/* For two rules that both listen on this host. */
static int compare_interfaces(const union ip *host, const struct rule *a, const struct rule *b)
{
    return multicast_is_group(host) ? multicast_compare_interfaces(&a->options.net, &b->options.net)
                                    : 0;
}

/* One socket that a rule would make. */
struct binding {
    struct rule *rule;
    union ip host; /* zeroed unless it is an IP socket */
};

static int compare_bindings(const void *first, const void *second)
{
    const struct binding *a = first;
    const struct binding *b = second;
    int order = conflicts_compare(&a->rule->left.address, &b->rule->left.address);

    if (order == 0)
        order = compare_hosts(&a->host, &b->host);
    if (order == 0)
        order = compare_interfaces(&a->host, a->rule, b->rule);
    return order != 0 ? order : (a->rule->line > b->rule->line) - (a->rule->line < b->rule->line);
}

/* For neighbours in the sorted list. Port 0 is another port each time. */
static bool collide(const struct binding *a, const struct binding *b)
{
    if (conflicts_compare(&a->rule->left.address, &b->rule->left.address) != 0 ||
        compare_interfaces(&a->host, a->rule, b->rule) != 0)
        return false;
    return !ip_is_set(&a->host) ||
           (a->rule->left.address.port != 0 && a->host.any.sa_family == b->host.any.sa_family &&
            (ip_is_wildcard(&a->host) || ip_same_host(&a->host, &b->host)));
}

static bool refuse_rival(const struct rule_set *set, const struct rule *a, const struct rule *b,
                         struct fault *fault)
{
    const struct rule *earlier = a->line < b->line ? a : b;
    const struct rule *later = a->line < b->line ? b : a;
    const bool are_named = a->options.sni.count + b->options.sni.count > 0;

    fault_record(fault, STATUS_USAGE, 0, "%s is already in use by line %lu%s",
                 address_name(&later->left.address).text, earlier->line,
                 are_named ? ", and only rules with the very same hosts can share a port" : "");
    return rule_blame(set, later, fault);
}

/* The rules of a run of sockets that collide must share their listener. `sharers` has room for all
 * rules. */
static bool share_listeners(const struct rule_set *set, const struct binding sorted[], size_t count,
                            struct rule *sharers[], struct fault *fault)
{
    for (size_t start = 0, size = 0; start < count; start += size) {
        const struct binding *run = &sorted[start];

        sharers[0] = run->rule;
        for (size = 1; start + size < count && collide(run, &run[size]); size++) {
            if (run[size].rule == run->rule)
                break;
            if (!conflicts_same_listener(run->rule, run[size].rule))
                return refuse_rival(set, run->rule, run[size].rule, fault);
            sharers[size] = run[size].rule;
        }
        if (run->rule->routes == NULL && !routes_build(set, sharers, size, fault))
            return false;
    }
    return true;
}

static size_t list_bindings(const struct rule_set *set, struct binding *bindings)
{
    size_t count = 0;

    for (size_t i = 0; i < set->count; i++) {
        struct rule *rule = set->rules[i];

        for (size_t j = 0; rule->left.listens && (j == 0 || j < rule->hosts.count); j++, count++) {
            if (bindings != NULL)
                bindings[count] = (struct binding){rule, rule->hosts.items[j]};
        }
    }
    return count;
}

static bool refuse_rivals(const struct rule_set *set, struct fault *fault)
{
    struct binding *sorted = calloc(list_bindings(set, NULL) + 1, sizeof *sorted);
    struct rule **sharers = calloc(set->count, sizeof(struct rule *));
    bool is_valid = (sorted != NULL && sharers != NULL) || FAIL_MEMORY(fault);

    if (is_valid) {
        const size_t count = list_bindings(set, sorted);

        qsort(sorted, count, sizeof *sorted, compare_bindings);
        is_valid = share_listeners(set, sorted, count, sharers, fault);
    }
    free(sorted);
    free(sharers);
    return is_valid;
}

bool conflicts_refuse(const struct rule_set *set, struct fault *fault)
{
    for (size_t i = 0; i < set->count; i++) {
        if (!refuse_loop(set->rules[i], fault))
            return rule_blame(set, set->rules[i], fault);
    }
    return set->count == 0 || refuse_rivals(set, fault);
}

bool conflicts_same_listener(const struct rule *a, const struct rule *b)
{
    if (conflicts_compare(&a->left.address, &b->left.address) != 0 ||
        a->hosts.count != b->hosts.count ||
        address_is_datagram(&a->left.address) != address_is_datagram(&b->left.address))
        return false;
    for (size_t i = 0; i < a->hosts.count; i++) {
        if (!ip_same_host(&a->hosts.items[i], &b->hosts.items[i]) ||
            compare_interfaces(&a->hosts.items[i], a, b) != 0)
            return false;
    }
    return true;
}
