#include "server/diallers.h"

#include <stdlib.h>

#include "connection/balance.h"
#include "server/redial.h"

static struct list *bucket(const struct diallers *diallers, const struct rule *rule)
{
    return &diallers->buckets[rule->digest % diallers->bucket_count];
}

bool diallers_init(struct diallers *diallers, struct service_table *table)
{
    size_t count = 1;

    LIST_EACH (node, &table->active)
        count += service_of(node)->redial != NULL;
    *diallers = (struct diallers){calloc(count, sizeof(struct list)), count};
    if (diallers->buckets == NULL)
        return false;
    for (size_t i = 0; i < count; i++)
        list_init(&diallers->buckets[i]);
    LIST_EACH (node, &table->active) {
        struct service *service = service_of(node);

        if (service->redial != NULL)
            list_append(bucket(diallers, service->rule), &service->leaving_node);
    }
    return true;
}

void diallers_destroy(struct diallers *diallers)
{
    free(diallers->buckets);
    *diallers = (struct diallers){0};
}

static struct service *claim_unchanged(struct diallers *diallers, const struct rule *rule)
{
    LIST_EACH (node, bucket(diallers, rule)) {
        struct service *service = CONTAINER_OF(node, struct service, leaving_node);

        if (service->rule->digest == rule->digest) {
            list_remove(node);
            return service;
        }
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
    service->redial =
        redial_new(shared->workers.main, stats, &service->admission, rule_descriptors(rule));
    if (service->redial != NULL)
        return service;
    service_free(service);
    return NULL;
}

struct service *diallers_plan(struct diallers *diallers, struct service_shared *shared,
                              struct rule *rule)
{
    struct service *service = claim_unchanged(diallers, rule);

    if (service == NULL)
        service = create(shared, rule);
    if (service != NULL)
        service->other_rule = rule_retain(rule);
    return service;
}

void diallers_dismiss(struct diallers *diallers, struct list *leaving)
{
    for (size_t i = 0; i < diallers->bucket_count; i++) {
        LIST_EACH (node, &diallers->buckets[i]) {
            list_remove(node);
            list_append(leaving, node);
        }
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
