#include "server/service_table.h"

#include <errno.h>
#include <stdlib.h>

#include "connection/listen_hosts.h"

static struct service *service_of(struct list *node)
{
    return CONTAINER_OF(node, struct service, node);
}

void service_table_init(struct service_table *table, struct worker *main, size_t workers)
{
    *table = (struct service_table){.shared = {.workers.main = main,
                                               .budget.mailbox = main->loop.mailbox,
                                               .worker_count = workers + 1}};
    list_init(&table->shared.paused);
    list_init(&table->active);
    list_init(&table->retired);
    stats_meter_init(&table->meter);
}

void service_table_destroy(struct service_table *table)
{
    LIST_EACH (node, &table->active)
        service_free(service_of(node));
    LIST_EACH (node, &table->retired)
        service_free(service_of(node));
}

/* Takes it off the list, so that what stays there is what the new rules leave out. */
static struct service *claim(struct service_table *table, struct rule *rule)
{
    LIST_EACH (node, &table->active) {
        listen_hosts_inherit(rule, service_of(node)->rule);
        if (service_suits(service_of(node), rule)) {
            list_remove(node);
            return service_of(node);
        }
    }
    return NULL;
}

/* Returns whether any service that is about to leave is on the rule's port. */
static bool mark_overlaps(struct service_table *table, const struct rule *rule, bool allowed)
{
    bool found = false;

    LIST_EACH (node, &table->active) {
        const struct listener *listener = &service_of(node)->acceptor.listener;

        if (listener->address.port == rule->left.address.port && rule->hosts.count > 0) {
            listener_overlap(listener, allowed);
            found = true;
        }
    }
    return found;
}

/* A rule that moves from one host to all, or back, needs a port that its old form still holds. */
static struct service *open_service(struct service_table *table, struct rule *rule,
                                    struct fault *fault)
{
    struct service *service = service_open(&table->shared, rule, false, fault);

    if (service == NULL && fault->error == EADDRINUSE && mark_overlaps(table, rule, true)) {
        service = service_open(&table->shared, rule, true, fault);
        mark_overlaps(table, rule, false);
    }
    return service;
}

bool service_table_plan(struct service_table *table, const struct rule_set *set,
                        struct service_plan *plan, struct fault *fault)
{
    *plan = (struct service_plan){set, calloc(set->count, sizeof(struct service *))};
    if (plan->services == NULL)
        return FAIL_MEMORY(fault);
    for (size_t i = 0; i < set->count; i++)
        plan->services[i] = claim(table, set->rules[i]);
    for (size_t i = 0; i < set->count; i++) {
        if (plan->services[i] == NULL)
            plan->services[i] = open_service(table, set->rules[i], fault);
        if (plan->services[i] == NULL) {
            service_table_abandon(table, plan);
            return rule_blame(set, set->rules[i], fault);
        }
    }
    return true;
}

void service_table_abandon(struct service_table *table, struct service_plan *plan)
{
    for (size_t i = 0; plan->services != NULL && i < plan->set->count; i++) {
        struct service *service = plan->services[i];

        if (service != NULL && service->is_started)
            list_append(&table->active, &service->node);
        else if (service != NULL)
            service_free(service);
    }
    free(plan->services);
    plan->services = NULL;
}

void service_table_commit(struct service_table *table, struct service_plan *plan)
{
    LIST_EACH (node, &table->active) {
        service_retire(service_of(node), false);
        list_remove(node);
        list_append(&table->retired, node);
    }
    for (size_t i = 0; i < plan->set->count; i++) {
        list_append(&table->active, &plan->services[i]->node);
        service_apply(plan->services[i], plan->set->rules[i]);
    }
    free(plan->services);
    plan->services = NULL;
    service_table_review(table);
}

void service_table_drain(struct service_table *table)
{
    table->is_draining = true;
    LIST_EACH (node, &table->active)
        service_retire(service_of(node), true);
    service_table_review(table);
}

bool service_table_is_drained(const struct service_table *table)
{
    if (!table->is_draining)
        return false;
    LIST_EACH (node, &table->active) {
        if (service_of(node)->admission.clients > 0)
            return false;
    }
    return list_is_empty(&table->retired);
}

void service_table_stop(struct service_table *table)
{
    LIST_EACH (node, &table->active)
        service_close(service_of(node));
    worker_pool_stop(&table->shared.workers);
}

/* The flag is set before the counts are read, so that no client leaves unnoticed in between. */
void service_table_review(struct service_table *table)
{
    struct service_shared *shared = &table->shared;

    shared->budget.is_awaited = true;
    LIST_EACH (node, &table->retired) {
        if (service_of(node)->admission.clients == 0) {
            stats_collect(&table->past, &service_of(node)->owner.stats);
            service_free(service_of(node));
        }
    }
    shared->budget.is_awaited = table->is_draining || !list_is_empty(&table->retired);
    /* One that can't be resumed goes to the back again. */
    for (struct list *node = NULL, *last = shared->paused.prev;
         node != last && !list_is_empty(&shared->paused);) {
        node = shared->paused.next;
        service_resume(CONTAINER_OF(node, struct service, pause_node));
    }
}

void service_table_report(struct service_table *table, bool per_rule)
{
    struct log *log = table->shared.workers.main->loop.log;
    struct totals all = table->past;

    LIST_EACH (node, &table->retired)
        stats_collect(&all, &service_of(node)->owner.stats);
    LIST_EACH (node, &table->active) {
        struct service *service = service_of(node);
        struct totals totals = {{0}};

        stats_collect(&totals, &service->owner.stats);
        for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
            all.counts[counter] += totals.counts[counter];
        if (per_rule)
            stats_report(log, &service->meter,
                         address_name(&service->acceptor.listener.address).text, &totals);
    }
    stats_report(log, &table->meter, NULL, &all);
}
