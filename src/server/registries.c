#include "server/registries.h"

#include <stdlib.h>

#include "connection/worker.h"

static struct registry *registry_for(struct registries *registries, const struct registry_ops *ops)
{
    struct registry *registry = registries->first;

    while (registry != NULL && registry->ops != ops)
        registry = registry->next;
    if (registry != NULL || (registry = calloc(1, ops->size)) == NULL)
        return registry;
    *registry =
        (struct registry){ops, registries->resolver, registries->is_dry_run, registries->first};
    ops->init(registry);
    registries->first = registry;
    return registry;
}

static bool claim(struct registries *registries, const struct endpoint *endpoint,
                  struct fault *fault)
{
    if (endpoint->transport == NULL || endpoint->transport->registry == NULL)
        return true;
    struct registry *registry = registry_for(registries, endpoint->transport->registry);
    return registry != NULL ? registry->ops->claim(registry, endpoint, fault) : FAIL_MEMORY(fault);
}

bool registries_claim(struct registries *registries, const struct rule *rule, struct fault *fault)
{
    for (size_t i = 0; i <= rule->target_count; i++) {
        if (!claim(registries, rule_endpoint(rule, i), fault))
            return false;
    }
    return true;
}

static void settle(struct registries *registries, bool commits)
{
    for (struct registry *registry = registries->first; registry != NULL; registry = registry->next)
        registry->ops->settle(registry, commits);
}

void registries_commit(struct registries *registries)
{
    settle(registries, true);
}

void registries_abandon(struct registries *registries)
{
    settle(registries, false);
}

void registries_destroy(struct registries *registries)
{
    registries_abandon(registries);
    registries_commit(registries);
    while (registries->first != NULL) {
        struct registry *registry = registries->first;

        registries->first = registry->next;
        registry->ops->destroy(registry);
        free(registry);
    }
}

bool registries_check(const struct rule_set *set, struct log *log, struct fault *fault)
{
    struct worker worker = {0};
    struct registries registries = {.resolver = &worker.resolver, .is_dry_run = true};
    bool is_valid = worker_init(&worker, 0, log, 0, fault);

    for (size_t i = 0; is_valid && i < set->count; i++)
        is_valid = registries_claim(&registries, set->rules[i], fault) ||
                   rule_blame(set, set->rules[i], fault);
    registries_destroy(&registries);
    worker_destroy(&worker);
    return is_valid;
}
