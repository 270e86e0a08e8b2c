#include "connection/prepare.h"

#include "connection/conflicts.h"
#include "connection/listen_hosts.h"
#include "connection/port_range.h"

/* Only a relay resumes sessions: a check must verify every time. */
static bool prepare_tls(struct endpoint *endpoint, struct tls_shared *shared_tls,
                        struct fault *fault)
{
    const struct tls_options *options = &endpoint->options->tls;
    const char *host = endpoint->address.kind == ADDRESS_HOST ? endpoint->address.host : "";

    endpoint->tls = endpoint->listens
                        ? tls_server_context(options, shared_tls, fault)
                        : tls_client_context(options, host, endpoint->is_shared, shared_tls, fault);
    return endpoint->tls != NULL;
}

static bool find_own_hosts(struct rule *rule, struct endpoint *endpoint,
                           struct lookup_limits *limits, struct fault *fault)
{
    const struct net_options *options = &rule->options.net;

    endpoint->own_hosts = endpoint->listens ? &rule->hosts : &rule->sources;
    if (endpoint->listens)
        return listen_hosts_find(rule, limits, fault);
    return options->source == NULL || endpoint->address.kind != ADDRESS_HOST ||
           rule->sources.count > 0 ||
           resolve_within(limits, rule_lookup_timeout(rule), options->source, options,
                          &rule->sources, fault);
}

static bool prepare_endpoint(struct rule *rule, struct endpoint *endpoint,
                             struct tls_shared *shared_tls, struct lookup_limits *limits,
                             struct fault *fault)
{
    const struct transport *transport = endpoint->transport;
    const struct preparation preparation = {shared_tls, limits, rule_lookup_timeout(rule)};

    return transport == NULL ||
           ((endpoint->address.protocol != PROTOCOL_TLS ||
             prepare_tls(endpoint, shared_tls, fault)) &&
            find_own_hosts(rule, endpoint, limits, fault) &&
            (transport->prepare == NULL || transport->prepare(endpoint, preparation, fault)));
}

static bool prepare_rule(struct rule *rule, struct tls_shared *shared_tls,
                         struct lookup_limits *limits, struct fault *fault)
{
    bool is_ready =
        (owner_find(&rule->options.net.owner, fault) || FAIL_IN(fault, "--unix-owner")) &&
        prepare_endpoint(rule, &rule->left, shared_tls, limits, fault);

    for (size_t i = 0; is_ready && i < rule->target_count; i++)
        is_ready = prepare_endpoint(rule, &rule->targets[i], shared_tls, limits, fault);
    if (limits->has_timed_out && clock_now() >= limits->deadline)
        is_ready = FAIL(fault, STATUS_TIMEOUT, "timed out in a name lookup: --max-time is over");
    /* A check that runs out of time has failed. */
    if (!is_ready && fault->status == STATUS_TIMEOUT && rule->targets[0].is_checked)
        fault->status = STATUS_REFUSED;
    return is_ready;
}

bool prepare_rules(struct rule_set *set, struct tls_shared *shared_tls, usec deadline,
                   struct fault *fault)
{
    struct lookup_limits limits = {.deadline = deadline};

    for (size_t i = 0; i < set->count; i++) {
        if (!prepare_rule(set->rules[i], shared_tls, &limits, fault))
            return rule_blame(set, set->rules[i], fault);
    }
    return port_range_expand(set, fault) && conflicts_refuse(set, fault);
}

static bool claim(struct endpoint *endpoint, struct fault *fault)
{
    const struct transport *transport = endpoint->transport;

    return transport == NULL || transport->claim == NULL || transport->claim(endpoint, fault);
}

bool prepare_claims(const struct rule_set *set, struct fault *fault)
{
    for (size_t i = 0; i < set->count; i++) {
        struct rule *rule = set->rules[i];
        bool is_ready = claim(&rule->left, fault);

        for (size_t j = 0; is_ready && j < rule->target_count; j++)
            is_ready = claim(&rule->targets[j], fault);
        if (!is_ready)
            return rule_blame(set, rule, fault);
    }
    return true;
}
