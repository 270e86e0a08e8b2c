#include "connection/succession.h"

#include "net/multicast.h"

static bool same_word(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static bool same_address(const struct address *a, const struct address *b)
{
    return a->kind == b->kind && a->protocol == b->protocol && a->port == b->port &&
           strcmp(a->host, b->host) == 0;
}

static bool same_socket_options(const struct net_options *a, const struct net_options *b)
{
    return a->family == b->family && a->broadcast == b->broadcast && a->tos == b->tos &&
           a->ttl == b->ttl && same_word(a->source, b->source) &&
           multicast_compare_interfaces(a, b) == 0;
}

static bool same_way(const struct rule_options *a, const struct rule_options *b)
{
    return same_socket_options(&a->net, &b->net) && a->lines == b->lines && a->rate == b->rate &&
           a->send_proxy == b->send_proxy && a->proxy.kind == b->proxy.kind &&
           same_address(&a->proxy.address, &b->proxy.address);
}

/* Whether the address is among the first `count` targets. */
static bool lists(const struct rule *rule, size_t count, const struct address *address)
{
    for (size_t i = 0; i < count; i++) {
        if (same_address(&rule->targets[i].address, address))
            return true;
    }
    return false;
}

struct endpoint *succession_find(struct rule *rule, const struct rule *previous,
                                 const struct endpoint *target)
{
    const size_t rank = (size_t)(target - previous->targets);

    for (size_t i = 0; i < rule->target_count; i++) {
        const struct address *address = &rule->targets[i].address;

        if (same_address(address, &target->address))
            return same_way(&rule->options, &previous->options) ? &rule->targets[i] : NULL;
        if (rule->options.balance == BALANCE_FAILOVER && !lists(previous, rank, address))
            break;
    }
    return NULL;
}
