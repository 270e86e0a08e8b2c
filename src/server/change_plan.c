/* The steps of a change that may fail, and leave every service as it is; and their undoing. */
#include "server/change_steps.h"

#include <stdlib.h>

#include "connection/listen_hosts.h"
#include "connection/routes.h"

void change_index_frontend(struct change *change)
{
    frontend_index_add(&change->index, frontend_of(change->next_frontend));
    change->next_frontend = change->next_frontend->next;
}

void change_claim_frontend(struct change *change)
{
    struct rule *rule = current_rule(change);
    struct change_slot *slot = leader_slot(change);

    if (rule->left.listens && rule->route == 0 && slot->frontend == NULL)
        slot->frontend = frontend_index_claim(
            &change->index, rule, change->phase == CHANGE_CLAIM ? KEY_LISTENER : KEY_WORDS);
}

bool change_allow_overlaps(struct change *change, const struct rule *rule, bool allowed)
{
    bool found = false;

    for (struct frontend_entry *entry = NULL;
         (entry = frontend_index_next_on_port(&change->index, rule, entry)) != NULL; found = true) {
        listener_overlap(&entry->frontend->acceptor.listener, allowed);
        entry->has_successor = entry->frontend->udp == NULL;
    }
    return found;
}

/* A rule that moves from one host to all, or back, needs a port that its old form still holds. */
static bool open_frontend(struct change *change, struct change_slot *slot)
{
    const struct rule *rule = slot->service->rule;
    struct fault *fault = &change->fault;

    slot->frontend = frontend_open(slot->service, false, fault);
    if (slot->frontend != NULL || fault->error != EADDRINUSE ||
        !change_allow_overlaps(change, rule, true))
        return slot->frontend != NULL;
    slot->frontend = frontend_open(slot->service, true, fault);
    slot->overlaps = slot->frontend != NULL && slot->frontend->udp == NULL;
    change_allow_overlaps(change, rule, false);
    return slot->frontend != NULL ||
           FAIL_IN(fault, "can't move port %u to other hosts while it is open",
                   rule->left.address.port);
}

static const char *first_name(const struct rule *rule)
{
    return rule->options.sni.count > 0 ? rule->options.sni.items[0] : "";
}

/* A rule keeps the counters and the clients of the one that had its address and first name. */
static struct service *claim_service(const struct frontend *frontend, const struct rule *rule)
{
    if (frontend == NULL || frontend->services == NULL)
        return NULL;
    const char *name = first_name(rule);
    const size_t route = routes_find(frontend_rule(frontend)->routes, name);
    return route != ROUTE_NONE && strcmp(first_name(frontend->services[route]->rule), name) == 0
               ? frontend->services[route]
               : NULL;
}

static bool plan_rule(struct change *change)
{
    struct rule *rule = current_rule(change);
    struct change_slot *slot = &change->slots[change->position];
    struct change_slot *leader = leader_slot(change);

    listen_hosts_inherit(rule, change->set.rules[rule->leader]);
    if (slot == leader)
        slot->services = calloc(routes_count(rule->routes), sizeof(struct service *));
    slot->service = claim_service(leader->frontend, rule);
    if (slot->service == NULL)
        slot->service = service_new(&change->table->shared, rule);
    if (slot->service == NULL || leader->services == NULL)
        return FAIL_MEMORY(&change->fault);
    slot->service->other_rule = rule_retain(rule);
    leader->services[rule->route] = slot->service;
    change->reserves += rule->routes != NULL ? 2 : 1;
    return leader->frontend != NULL || open_frontend(change, slot);
}

static bool plan_dialler(struct change *change)
{
    struct change_slot *slot = &change->slots[change->position];

    slot->service = diallers_plan(&change->diallers, &change->table->shared, current_rule(change));
    return slot->service != NULL || FAIL_MEMORY(&change->fault);
}

bool change_bind_rule(struct change *change)
{
    if (registries_claim(change->registries, current_rule(change), &change->fault) &&
        (current_rule(change)->left.listens ? plan_rule(change) : plan_dialler(change)))
        return true;
    return rule_blame(&change->set, current_rule(change), &change->fault);
}

/* Backwards, since the first rule of an address holds what the others need. */
void change_abandon_rule(struct change *change)
{
    struct change_slot *slot = &change->slots[--change->set.count];
    struct service *service = slot->service;

    if (slot->frontend != NULL && slot->frontend->services == NULL)
        frontend_free(slot->frontend);
    free(slot->services);
    if (service != NULL) {
        rule_release(service->other_rule);
        service->other_rule = NULL;
        if (!service->is_announced)
            service_free(service);
    }
    rule_release(change->set.rules[change->set.count]);
}
