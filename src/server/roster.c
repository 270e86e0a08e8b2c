#include "server/roster.h"

#include <errno.h>
#include <stdlib.h>

#include "mode/prepare.h"

static struct service *service_of(struct list *node)
{
    return OWNER(node, struct service, node);
}

void roster_init(struct roster *roster, struct worker *main, size_t workers)
{
    *roster = (struct roster){.house = {.crew.main = main,
                                        .budget.mailbox = main->loop.mailbox,
                                        .worker_count = workers + 1}};
    list_init(&roster->house.paused);
    list_init(&roster->active);
    list_init(&roster->retired);
    stats_meter_init(&roster->meter);
}

void roster_destroy(struct roster *roster)
{
    LIST_EACH (node, &roster->active)
        service_free(service_of(node));
    LIST_EACH (node, &roster->retired)
        service_free(service_of(node));
}

/* Takes it off the list, so that what stays there is what the new rules leave out. */
static struct service *claim(struct roster *roster, struct rule *rule)
{
    LIST_EACH (node, &roster->active) {
        prepare_inherit(rule, service_of(node)->rule);
        if (service_suits(service_of(node), rule)) {
            list_remove(node);
            return service_of(node);
        }
    }
    return NULL;
}

/* Returns whether any service that is about to leave is on the rule's port. */
static bool mark_overlaps(struct roster *roster, const struct rule *rule, bool allowed)
{
    bool found = false;

    LIST_EACH (node, &roster->active) {
        const struct listener *listener = &service_of(node)->listener;

        if (listener->address.port == rule->listen.port && rule->hosts.count > 0) {
            listener_overlap(listener, allowed);
            found = true;
        }
    }
    return found;
}

/* A rule that moves from one host to all, or back, needs a port that its old form still holds. */
static struct service *open_service(struct roster *roster, struct rule *rule, struct fault *fault)
{
    struct service *service = service_open(&roster->house, rule, false, fault);

    if (service == NULL && fault->error == EADDRINUSE && mark_overlaps(roster, rule, true)) {
        service = service_open(&roster->house, rule, true, fault);
        mark_overlaps(roster, rule, false);
    }
    return service;
}

bool roster_plan(struct roster *roster, const struct rule_set *set, struct roster_plan *plan,
                 struct fault *fault)
{
    *plan = (struct roster_plan){set, calloc(set->count, sizeof(struct service *))};
    if (plan->services == NULL)
        return FAIL_MEMORY(fault);
    for (size_t i = 0; i < set->count; i++)
        plan->services[i] = claim(roster, set->rules[i]);
    for (size_t i = 0; i < set->count; i++) {
        if (plan->services[i] == NULL)
            plan->services[i] = open_service(roster, set->rules[i], fault);
        if (plan->services[i] == NULL) {
            roster_abandon(roster, plan);
            return rule_blame(set, set->rules[i], fault);
        }
    }
    return true;
}

void roster_abandon(struct roster *roster, struct roster_plan *plan)
{
    for (size_t i = 0; plan->services != NULL && i < plan->set->count; i++) {
        struct service *service = plan->services[i];

        if (service != NULL && service->is_started)
            list_append(&roster->active, &service->node);
        else if (service != NULL)
            service_free(service);
    }
    free(plan->services);
    plan->services = NULL;
}

void roster_commit(struct roster *roster, struct roster_plan *plan)
{
    LIST_EACH (node, &roster->active) {
        service_retire(service_of(node), false);
        list_remove(node);
        list_append(&roster->retired, node);
    }
    for (size_t i = 0; i < plan->set->count; i++) {
        list_append(&roster->active, &plan->services[i]->node);
        service_apply(plan->services[i], plan->set->rules[i]);
    }
    free(plan->services);
    plan->services = NULL;
    roster_review(roster);
}

void roster_drain(struct roster *roster)
{
    roster->is_draining = true;
    LIST_EACH (node, &roster->active)
        service_retire(service_of(node), true);
    roster_review(roster);
}

bool roster_is_drained(const struct roster *roster)
{
    if (!roster->is_draining)
        return false;
    LIST_EACH (node, &roster->active) {
        if (service_of(node)->ledger->clients > 0)
            return false;
    }
    return list_is_empty(&roster->retired);
}

void roster_stop(struct roster *roster)
{
    LIST_EACH (node, &roster->active)
        service_close(service_of(node));
    crew_stop(&roster->house.crew);
}

/* The flag is set before the counts are read, so that no client leaves unnoticed in between. */
void roster_review(struct roster *roster)
{
    struct house *house = &roster->house;

    house->budget.is_awaited = true;
    LIST_EACH (node, &roster->retired) {
        if (service_of(node)->ledger->clients == 0) {
            ledger_collect(service_of(node)->ledger, &roster->past);
            service_free(service_of(node));
        }
    }
    house->budget.is_awaited = roster->is_draining || !list_is_empty(&roster->retired);
    /* One that can't be resumed goes to the back again. */
    for (struct list *node = NULL, *last = house->paused.prev;
         node != last && !list_is_empty(&house->paused);) {
        node = house->paused.next;
        service_resume(OWNER(node, struct service, pause_node));
    }
}

void roster_report(struct roster *roster, bool per_rule)
{
    struct log *log = roster->house.crew.main->loop.log;
    struct totals all = roster->past;

    LIST_EACH (node, &roster->retired)
        ledger_collect(service_of(node)->ledger, &all);
    LIST_EACH (node, &roster->active) {
        struct service *service = service_of(node);
        struct totals totals = {{0}};

        ledger_collect(service->ledger, &totals);
        for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
            all.counts[counter] += totals.counts[counter];
        if (per_rule)
            stats_report(log, &service->meter, address_name(&service->listener.address).text,
                         &totals);
    }
    stats_report(log, &roster->meter, NULL, &all);
}
