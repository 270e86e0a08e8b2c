#include "server/service_table.h"

#include "server/diallers.h"

void service_table_init(struct service_table *table, struct worker *main)
{
    *table = (struct service_table){0};
    worker_pool_init(&table->shared.workers, main, &table->shared.budget);
    budget_init(&table->shared.budget, main->loop.mailbox);
    list_init(&table->shared.paused);
    list_init(&table->shared.queueing);
    list_init(&table->frontends);
    list_init(&table->active);
    list_init(&table->retired);
}

void service_table_destroy(struct service_table *table)
{
    LIST_EACH (node, &table->active)
        service_free(service_of(node));
    LIST_EACH (node, &table->retired)
        service_free(service_of(node));
    log_flush_limit(service_loop(&table->shared)->log, &table->shared.stray_errors);
    budget_destroy(&table->shared.budget);
}

static void free_if_empty(struct service_table *table, struct service *service)
{
    if (service->admission.clients == 0) {
        stats_collect(&table->past, &service->owner.stats);
        service_free(service);
    }
}

/* The flag is set before the counts are read, so that no client leaves unnoticed in between. */
void service_table_retire(struct service_table *table, struct service *service)
{
    service_retire(service);
    list_remove(&service->node);
    list_append(&table->retired, &service->node);
    table->shared.budget.is_awaited = true;
    free_if_empty(table, service);
}

void service_table_drain(struct service_table *table)
{
    table->is_draining = true;
    diallers_drain(table);
    LIST_EACH (node, &table->frontends)
        frontend_retire(frontend_of(node), true);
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
    LIST_EACH (node, &table->frontends) {
        if (!router_is_empty(&frontend_of(node)->router))
            return false;
    }
    return list_is_empty(&table->retired);
}

void service_table_stop(struct service_table *table)
{
    LIST_EACH (node, &table->frontends)
        frontend_free(frontend_of(node));
    LIST_EACH (node, &table->active)
        service_retire(service_of(node));
    LIST_EACH (node, &table->retired)
        service_clear_queue(service_of(node));
    worker_pool_stop(&table->shared.workers);
}

/* Each goes to the back, so that one that is resumed and pauses again is not asked twice. */
static void review_paused(struct list *paused)
{
    for (struct list *node = NULL, *last = paused->prev; node != last && !list_is_empty(paused);) {
        node = paused->next;
        list_remove(node);
        list_append(paused, node);
        frontend_review(CONTAINER_OF(node, struct frontend, pause_node));
    }
}

void service_table_review(struct service_table *table)
{
    struct service_shared *shared = &table->shared;

    shared->budget.is_awaited = true;
    LIST_EACH (node, &table->retired)
        free_if_empty(table, service_of(node));
    LIST_EACH (node, &shared->queueing)
        service_advance_queue(CONTAINER_OF(node, struct service, queueing_node));
    review_paused(&shared->paused);
    shared->budget.is_awaited = table->is_draining || !list_is_empty(&table->retired) ||
                                !list_is_empty(&shared->queueing) ||
                                !list_is_empty(&shared->paused);
}

struct totals service_table_totals(const struct service_table *table)
{
    struct totals totals = table->past;

    totals_add(&totals, &table->shared.strays);
    LIST_EACH (node, &table->retired)
        stats_collect(&totals, &service_of(node)->owner.stats);
    LIST_EACH (node, &table->active)
        stats_collect(&totals, &service_of(node)->owner.stats);
    return totals;
}
