#include "connection/listen_hosts.h"

#include <strings.h>

#include "connection/conflicts.h"

/* Once the resolver has been silent, the names that only decide privacy are not awaited long. */
#define HASTY_TIMEOUT (250 * MILLISECOND)

/* A proxy looks the name up itself, and no query may give it away. */
static bool is_on_loopback(struct rule *rule, const struct address *target,
                           struct lookup_limits *limits)
{
    const usec timeout =
        usec_min(rule_lookup_timeout(rule), limits->has_timed_out ? HASTY_TIMEOUT : FOREVER);
    struct net_options options = rule->options.net;
    struct ip_list answer;
    struct fault unknown;

    options.numeric |= rule->options.proxy.kind != PROXY_NONE;
    if (strcasecmp(target->host, "localhost") == 0)
        return true;
    if (!resolve_within(limits, timeout, target->host, &options, &answer, &unknown)) {
        rule->is_unsure = rule->options.proxy.kind == PROXY_NONE;
        return false;
    }
    for (size_t i = 0; i < answer.count; i++) {
        if (ip_is_loopback(&answer.items[i]))
            return true;
    }
    return false;
}

static const char *find_privacy(struct rule *rule, struct lookup_limits *limits)
{
    if (rule->options.tls.client_cert != NULL)
        return "it lends a client certificate";
    if (rule->options.tls.psk != NULL && rule->left.address.protocol != PROTOCOL_TLS)
        return "it lends a shared key";
    if (rule->options.proxy.password != NULL)
        return "it lends a proxy password";
    for (size_t i = 0; i < rule->target_count; i++) {
        const struct endpoint *target = &rule->targets[i];

        if (target->transport->privacy != NULL)
            return target->transport->privacy;
        if (target->address.kind == ADDRESS_HOST && is_on_loopback(rule, &target->address, limits))
            return "its target is local";
    }
    return NULL;
}

/* A name may come to mean loopback after a bare port was published on the strength of it. */
static void listen_on_bare_port(struct rule *rule, const char *privacy)
{
    rule->privacy = privacy;
    rule->hosts.count = 0;
    resolve_both_families(&rule->hosts, rule->options.net.family, privacy != NULL);
    for (size_t i = 0; i < rule->target_count; i++)
        rule->targets[i].shuns_loopback = privacy == NULL;
}

bool listen_hosts_find(struct rule *rule, struct lookup_limits *limits, struct fault *fault)
{
    const struct address *address = &rule->left.address;

    if (address->kind == ADDRESS_BARE_PORT)
        listen_on_bare_port(rule, find_privacy(rule, limits));
    else if (address->kind == ADDRESS_HOST)
        return resolve_listening(limits, rule_lookup_timeout(rule), address->host,
                                 &rule->options.net, &rule->hosts, fault);
    return true;
}

bool listen_hosts_find_private(struct rule *rule, struct lookup_limits *limits, struct fault *fault)
{
    if (rule->left.address.kind != ADDRESS_BARE_PORT)
        return listen_hosts_find(rule, limits, fault);
    resolve_both_families(&rule->hosts, rule->options.net.family, true);
    return true;
}

void listen_hosts_inherit(struct rule *rule, const struct rule *previous)
{
    if (rule->is_unsure && rule->privacy == NULL && previous->privacy != NULL &&
        conflicts_compare(&rule->left.address, &previous->left.address) == 0)
        listen_on_bare_port(rule, previous->privacy);
}
