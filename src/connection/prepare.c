#include "connection/prepare.h"

#include <stdlib.h>
#include <strings.h>

/* A proxy looks the name up itself, and no query may give it away. */
static bool is_on_loopback(struct rule *rule, const struct address *target)
{
    struct net_options options = rule->options.net;
    struct ip_list answer;
    struct fault unknown;

    options.numeric |= rule->options.proxy.kind != PROXY_NONE;
    if (strcasecmp(target->host, "localhost") == 0)
        return true;
    if (!resolve_now(target->host, &options, &answer, &unknown)) {
        rule->is_unsure = rule->options.proxy.kind == PROXY_NONE;
        return false;
    }
    for (size_t i = 0; i < answer.count; i++) {
        if (ip_is_loopback(&answer.items[i]))
            return true;
    }
    return false;
}

static const char *find_secret(struct rule *rule)
{
    if (rule->mode == MODE_EXEC)
        return "it runs a command";
    if (rule->options.tls.client_cert != NULL)
        return "it lends a client certificate";
    if (rule->options.proxy.password != NULL)
        return "it lends a proxy password";
    for (size_t i = 0; i < rule->target_count; i++) {
        const struct address *target = &rule->targets[i].address;

        if (target->kind == ADDRESS_UNIX || is_on_loopback(rule, target))
            return "its target is local";
    }
    return NULL;
}

static void list_both_families(struct ip_list *hosts, int family, bool loopback)
{
    const struct in_addr v4 = {htonl(loopback ? INADDR_LOOPBACK : INADDR_ANY)};

    if (family != AF_INET6)
        hosts->items[hosts->count++] = ip_make(AF_INET, &v4, 0);
    if (family != AF_INET)
        hosts->items[hosts->count++] =
            ip_make(AF_INET6, loopback ? &in6addr_loopback : &in6addr_any, 0);
}

static bool find_hosts(struct rule *rule, struct fault *fault)
{
    const struct address *listen = &rule->listen;

    if (listen->kind == ADDRESS_UNIX || listen->kind == ADDRESS_DESCRIPTOR)
        return true;
    if (listen->host[0] != '\0')
        return resolve_now(listen->host, &rule->options.net, &rule->hosts, fault);
    if (listen->kind == ADDRESS_BARE_PORT)
        rule->secret = find_secret(rule);
    list_both_families(&rule->hosts, rule->options.net.family, rule->secret != NULL);
    return true;
}

static bool prepare_listener(struct rule *rule, struct tls_shared *shared_tls, struct fault *fault)
{
    if (rule->listen.protocol == PROTOCOL_TLS) {
        rule->server_tls = tls_server_context(&rule->options.tls, shared_tls, fault);
        if (rule->server_tls == NULL)
            return false;
    }
    return find_hosts(rule, fault);
}

/* Only a relay resumes sessions: a check must verify every time. */
static bool prepare_target(struct rule *rule, struct target *target, struct tls_shared *shared_tls,
                           struct fault *fault)
{
    const bool is_unix = target->address.kind == ADDRESS_UNIX;
    const char *source = rule->options.net.source;

    if (source != NULL && !is_unix && rule->sources.count == 0 &&
        !resolve_now(source, &rule->options.net, &rule->sources, fault))
        return false;
    if (target->address.protocol != PROTOCOL_TLS)
        return true;
    target->tls = tls_client_context(&rule->options.tls, is_unix ? "" : target->address.host,
                                     rule->mode == MODE_RELAY, shared_tls, fault);
    return target->tls != NULL;
}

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

/* Orders by all that two rules must share to be in each other's way. */
static int compare_places(const struct address *a, const struct address *b)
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

    if (rule->options.proxy.kind != PROXY_NONE || compare_places(&rule->listen, target) != 0)
        return false;
    if (strcasecmp(target->host, "localhost") == 0)
        list_both_families(&hosts, AF_INET, true);
    else
        hosts.count = ip_parse(&hosts.items[0], target->host) && ip_is_loopback(&hosts.items[0]);
    return target->kind == ADDRESS_UNIX || hosts_overlap(&rule->hosts, &hosts);
}

static bool prepare_rule(struct rule *rule, struct tls_shared *shared_tls, struct fault *fault)
{
    if (mode_listens(rule->mode) && !prepare_listener(rule, shared_tls, fault))
        return false;
    for (size_t i = 0; i < rule->target_count; i++) {
        const struct address *address = &rule->targets[i].address;

        if (rule->mode == MODE_RELAY && leads_back(rule, address))
            return FAIL_USAGE(fault, "'%s': the relay would forward to itself",
                              address_name(address).text);
        if (!prepare_target(rule, &rule->targets[i], shared_tls, fault))
            return false;
    }
    return true;
}

static int compare_rules(const void *first, const void *second)
{
    const struct rule *a = *(struct rule *const *)first;
    const struct rule *b = *(struct rule *const *)second;
    const int order = compare_places(&a->listen, &b->listen);

    return order != 0 ? order : (a->line > b->line) - (a->line < b->line);
}

/* The first of the sorted rules before `index` that is in that one's way, or NULL. */
static const struct rule *find_rival(struct rule *const sorted[], size_t index)
{
    const struct rule *rule = sorted[index];

    if (rule->hosts.count > 0 && rule->listen.port == 0)
        return NULL;
    while (index > 0 && compare_places(&sorted[--index]->listen, &rule->listen) == 0) {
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
                     address_name(&sorted[i]->listen).text, rival->line);
        rule_blame(set, sorted[i], fault);
    }
    free(sorted);
    return rival == NULL;
}

bool prepare_rules(const struct rule_set *set, struct tls_shared *shared_tls, struct fault *fault)
{
    for (size_t i = 0; i < set->count; i++) {
        if (!prepare_rule(set->rules[i], shared_tls, fault))
            return rule_blame(set, set->rules[i], fault);
    }
    return set->count < 2 || refuse_rivals(set, fault);
}

void prepare_inherit(struct rule *rule, const struct rule *previous)
{
    if (!rule->is_unsure || rule->secret != NULL || previous->secret == NULL ||
        compare_places(&rule->listen, &previous->listen) != 0)
        return;
    rule->secret = previous->secret;
    rule->hosts.count = 0;
    list_both_families(&rule->hosts, rule->options.net.family, true);
}

bool prepare_same_listener(const struct rule *a, const struct rule *b)
{
    if (compare_places(&a->listen, &b->listen) != 0 || a->hosts.count != b->hosts.count ||
        address_is_datagram(&a->listen) != address_is_datagram(&b->listen))
        return false;
    for (size_t i = 0; i < a->hosts.count; i++) {
        if (!ip_same_host(&a->hosts.items[i], &b->hosts.items[i]))
            return false;
    }
    return true;
}
