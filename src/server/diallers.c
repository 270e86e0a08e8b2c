#include "server/diallers.h"

#include "connection/balance.h"
#include "server/redial.h"

static bool is_unclaimed(const struct service *service)
{
    return service->redial != NULL && service->other_rule == NULL;
}

static struct service *find_unchanged(struct service_table *table, const struct rule *rule)
{
    LIST_EACH (node, &table->active) {
        if (is_unclaimed(service_of(node)) && service_of(node)->rule->digest == rule->digest)
            return service_of(node);
    }
    return NULL;
}

static struct service *create(struct service_shared *shared, struct rule *rule)
{
    struct service *service = service_new(shared, rule);

    if (service == NULL)
        return NULL;
    struct service_stats *stats = &service->owner.stats;
    struct text name = text_on(stats->name.text, sizeof stats->name.text);
    text_add(&name, "%s -> %s", transport_name(&rule->left, false).text,
             transport_name(&rule->targets[0], false).text);
    service->redial = redial_new(shared->workers.main, stats, &service->admission);
    if (service->redial != NULL)
        return service;
    service_free(service);
    return NULL;
}

struct service *diallers_plan(struct service_table *table, struct rule *rule)
{
    struct service *service = find_unchanged(table, rule);

    if (service == NULL)
        service = create(&table->shared, rule);
    if (service != NULL)
        service->other_rule = rule_retain(rule);
    return service;
}

void diallers_dismiss(struct service_table *table, struct list *leaving)
{
    LIST_EACH (node, &table->active) {
        if (is_unclaimed(service_of(node)))
            list_append(leaving, &service_of(node)->leaving_node);
    }
}

void diallers_apply(struct service_table *table, struct service *service)
{
    balance_inherit(service->other_rule, service->rule);
    rule_release(service->rule);
    service->rule = service->other_rule;
    service->other_rule = NULL;
    service->is_announced = true;
    list_remove(&service->node);
    list_append(&table->active, &service->node);
    redial_set_rule(service->redial, service->rule);
}

void diallers_drain(struct service_table *table)
{
    LIST_EACH (node, &table->active) {
        if (service_of(node)->redial != NULL)
            redial_stop(service_of(node)->redial, true);
    }
}
