/* The steps of a change that put the new rules in service, and can't fail. */
#include "server/change_steps.h"

#include "connection/announce.h"
#include "connection/balance.h"
#include "connection/routes.h"

/* Longer than a round trip, and over before a client whose SYN was dropped sends it again. */
#define LINGER_FOR (750 * MILLISECOND)
#define LINGER_LOOK (50 * MILLISECOND)

static void dismiss_services(struct change *change, const struct frontend *frontend)
{
    for (size_t i = 0; i < routes_count(frontend_rule(frontend)->routes); i++) {
        struct service *service = frontend->services[i];

        if (service->other_rule == NULL)
            list_append(&change->leaving, &service->leaving_node);
    }
}

static void free_if_empty(struct change *change, struct frontend *frontend)
{
    if (change->is_hurried || router_is_empty(&frontend->router)) {
        dismiss_services(change, frontend);
        frontend_free(frontend);
    }
}

void change_close_frontend(struct change *change)
{
    struct frontend_entry *entry = &change->index.entries[change->position];
    struct frontend *frontend = entry->frontend;

    if (frontend == NULL || entry->has_successor != (change->phase == CHANGE_CLOSE_MOVED))
        return;
    frontend_index_take(entry);
    list_remove(&frontend->node);
    list_append(&change->lingering, &frontend->node);
    if (entry->has_successor && frontend_linger(frontend)) {
        change->linger_until = clock_now() + LINGER_FOR;
        return;
    }
    frontend_retire(frontend, false);
    free_if_empty(change, frontend);
}

static void switch_rule(struct service *service, const struct listener *listener)
{
    struct rule *previous = service->rule;

    service->rule = service->other_rule;
    service->other_rule = previous;
    admission_share_count(&service->admission, service->rule->range != NULL
                                                   ? &service->rule->range->range_clients
                                                   : NULL);
    if (service->is_announced)
        balance_inherit(service->rule, previous);
    else
        service_set_name(service, listener);
}

/* All the rules of one address change in one step, so that no name leads to another's rule. */
void change_apply_rules(struct change *change)
{
    const struct rule *rule = current_rule(change);
    struct change_slot *slot = leader_slot(change);
    struct frontend *frontend = slot->frontend;

    if (change->position == 0)
        diallers_dismiss(&change->diallers, &change->leaving);
    if (!rule->left.listens || rule->route != 0)
        return;
    if (frontend->services != NULL)
        dismiss_services(change, frontend);
    for (size_t i = 0; i < routes_count(rule->routes); i++) {
        struct service *service = slot->services[i];

        switch_rule(service, &frontend->acceptor.listener);
        if (!service->is_announced)
            list_append(&change->table->active, &service->node);
    }
    list_remove(&frontend->node);
    list_append(&change->table->frontends, &frontend->node);
    for (struct frontend_entry *entry = NULL;
         slot->overlaps &&
         (entry = frontend_index_next_on_port(&change->index, rule, entry)) != NULL;)
        frontend_succeed(frontend, entry->frontend);
    if (slot->overlaps)
        change_allow_overlaps(change, rule, true);
    frontend_serve(frontend, slot->services);
    if (slot->overlaps)
        change_allow_overlaps(change, rule, false);
}

static bool has_self_signed(const struct rule *rule)
{
    return rule->left.tls != NULL && tls_self_signed_pin(rule->left.tls) != NULL;
}

/* The first port of a range that has something to say speaks for all. */
static bool speaks(const struct rule *rule, const struct rule **last_range)
{
    const bool is_first = rule->range == NULL || rule->range != *last_range;

    *last_range = rule->range;
    return is_first;
}

static void announce(struct change *change, struct service *service,
                     const struct frontend *frontend)
{
    struct log *log = service_loop(service->shared)->log;
    const struct rule *rule = service->rule;

    if ((!service->is_announced || !has_self_signed(service->other_rule)) &&
        speaks(rule, &change->pinned_range))
        announce_pin(log, rule);
    if (!service->is_announced && speaks(rule, &change->announced_range)) {
        struct listener listener = frontend->acceptor.listener;

        listener.address =
            rule->range != NULL ? rule->range->left.address : service_address(service, &listener);
        announce_listener(log, rule->range != NULL ? rule->range : rule, &listener);
    }
    service->is_announced = true;
}

void change_settle_rule(struct change *change)
{
    const struct rule *rule = current_rule(change);
    struct service *service = change->slots[change->position].service;
    struct frontend *frontend = leader_slot(change)->frontend;

    if (!rule->left.listens) {
        diallers_apply(change->table, service);
        return;
    }
    announce(change, service, frontend);
    rule_release(service->other_rule);
    service->other_rule = NULL;
    list_remove(&service->node);
    list_append(&change->table->active, &service->node);
    admission_reserve(&service->admission, change->reserves);
    if (rule->route == 0)
        admission_reserve(&frontend->router.admission, rule->routes != NULL ? change->reserves : 0);
}

/* Clients that were connecting, or had yet to say their name, are served by the old rules. */
usec change_linger(struct change *change)
{
    if (!change->is_hurried && clock_now() < change->linger_until)
        return LINGER_LOOK;
    struct frontend *frontend = frontend_of(change->lingering.next);
    frontend_retire(frontend, false);
    if (!change->is_hurried && !router_is_empty(&frontend->router))
        change->linger_until = clock_now() + LINGER_LOOK;
    list_remove(&frontend->node);
    list_append(&change->lingering, &frontend->node);
    free_if_empty(change, frontend);
    return 0;
}
