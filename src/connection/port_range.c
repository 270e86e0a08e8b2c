#include "connection/port_range.h"

#include <stdlib.h>

#include "util/digest.h"

/* A single port stands for every offset. */
static void pick_port(struct address *address, size_t offset)
{
    if (address_port_count(address) > 1)
        address->port = address->last_port = (uint16_t)(address->port + offset);
}

/* NULL when memory is short. */
static struct rule *rule_of_port(struct rule *range, size_t offset)
{
    struct rule *rule = malloc(sizeof *rule);
    struct endpoint *targets = calloc(range->target_count, sizeof *targets);

    if (rule == NULL || targets == NULL) {
        free(rule);
        free(targets);
        return NULL;
    }
    *rule = *range;
    rule->references = 1;
    rule->range = rule_retain(range);
    rule->targets = targets;
    rule->left.options = &rule->options;
    rule->left.own_hosts = &rule->hosts;
    pick_port(&rule->left.address, offset);
    rule->digest = digest_add(range->digest, &rule->left.address.port, sizeof(uint16_t));
    for (size_t i = 0; i < range->target_count; i++) {
        targets[i] = range->targets[i];
        targets[i].options = &rule->options;
        pick_port(&targets[i].address, offset);
    }
    return rule;
}

static bool add_ports(struct rule_set *set, struct rule *rule)
{
    const size_t count = address_port_count(&rule->left.address);

    for (size_t offset = 0; offset < count; offset++) {
        struct rule *port = count > 1 ? rule_of_port(rule, offset) : rule_retain(rule);

        if (port == NULL || !rule_set_add(set, port))
            return false;
    }
    return true;
}

bool port_range_expand(struct rule_set *set, struct fault *fault)
{
    struct rule_set ports = {0};

    for (size_t i = 0; i < set->count; i++) {
        if (!add_ports(&ports, set->rules[i])) {
            rule_set_clear(&ports);
            return FAIL_MEMORY(fault);
        }
    }
    rule_set_clear(set);
    set->rules = ports.rules;
    set->count = ports.count;
    return true;
}
