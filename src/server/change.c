#include "server/change.h"

#include <stdlib.h>

#include "connection/announce.h"
#include "connection/balance.h"
#include "connection/listen_hosts.h"
#include "connection/routes.h"
#include "util/heap.h"

/* Longer than a round trip, and over before a client whose SYN was dropped sends it again. */
#define LINGER_FOR (750 * MILLISECOND)
#define LINGER_LOOK (50 * MILLISECOND)

struct change_slot {
    struct service *service;
    /* These are set for the first rule of each address. */
    struct frontend *frontend;
    struct service **services;
    bool overlaps;
};

static struct rule *current_rule(const struct change *change)
{
    return change->set.rules[change->position];
}

static struct change_slot *leader_slot(const struct change *change)
{
    return &change->slots[current_rule(change)->leader];
}

static void enter(struct change *change, enum change_phase phase)
{
    change->phase = phase;
    change->position = 0;
    if (phase == CHANGE_APPLY)
        registries_commit(change->registries);
    else if (phase == CHANGE_ABANDON)
        registries_abandon(change->registries);
}

/* Planning. */

static void index_frontend(struct change *change)
{
    frontend_index_add(&change->index, frontend_of(change->next_frontend));
    change->next_frontend = change->next_frontend->next;
}

static void claim_frontend(struct change *change)
{
    struct rule *rule = current_rule(change);
    struct change_slot *slot = leader_slot(change);

    if (rule->left.listens && rule->route == 0 && slot->frontend == NULL)
        slot->frontend = frontend_index_claim(
            &change->index, rule, change->phase == CHANGE_CLAIM ? KEY_LISTENER : KEY_WORDS);
}

/* Returns whether any frontend that is about to leave is on the rule's port. */
static bool allow_overlaps(struct change *change, const struct rule *rule, bool allowed)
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
    if (slot->frontend != NULL || fault->error != EADDRINUSE || !allow_overlaps(change, rule, true))
        return slot->frontend != NULL;
    slot->frontend = frontend_open(slot->service, true, fault);
    slot->overlaps = slot->frontend != NULL && slot->frontend->udp == NULL;
    allow_overlaps(change, rule, false);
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

static void bind_rule(struct change *change)
{
    if (registries_claim(change->registries, current_rule(change), &change->fault) &&
        (current_rule(change)->left.listens ? plan_rule(change) : plan_dialler(change)))
        return;
    rule_blame(&change->set, current_rule(change), &change->fault);
    enter(change, CHANGE_ABANDON);
}

/* Backwards, since the first rule of an address holds what the others need. */
static void abandon_rule(struct change *change)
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

/* Committing. */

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

static void close_frontend(struct change *change)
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
static void apply_rules(struct change *change)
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
        allow_overlaps(change, rule, true);
    frontend_serve(frontend, slot->services);
    if (slot->overlaps)
        allow_overlaps(change, rule, false);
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

static void settle_rule(struct change *change)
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
static usec linger(struct change *change)
{
    if (list_is_empty(&change->lingering)) {
        enter(change, CHANGE_DONE);
        return 0;
    }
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

/* The steps. */

static usec conclude(struct change *change)
{
    const bool has_failed = change->phase == CHANGE_FAILED;
    const size_t rules = change->set.count;

    rule_set_clear(&change->set);
    frontend_index_destroy(&change->index);
    diallers_destroy(&change->diallers);
    free(change->slots);
    change->slots = NULL;
    change->phase = CHANGE_IDLE;
    service_table_review(change->table);
    if (change->is_hurried)
        return FOREVER;
    heap_give_back();
    change->done(change, rules, has_failed ? &change->fault : NULL);
    return FOREVER;
}

static bool is_phase_over(const struct change *change)
{
    switch (change->phase) {
    case CHANGE_INDEX:
        return change->next_frontend == &change->table->frontends;
    case CHANGE_CLOSE_REMOVED:
    case CHANGE_CLOSE_MOVED:
        return change->position == change->index.count;
    case CHANGE_ABANDON:
        return change->set.count == 0;
    default:
        return change->position == change->set.count;
    }
}

static usec step(struct slices *slices)
{
    static void (*const steps[])(struct change * change) = {
        [CHANGE_INDEX] = index_frontend,         [CHANGE_CLAIM_UNCHANGED] = claim_frontend,
        [CHANGE_CLAIM] = claim_frontend,         [CHANGE_BIND] = bind_rule,
        [CHANGE_CLOSE_REMOVED] = close_frontend, [CHANGE_APPLY] = apply_rules,
        [CHANGE_CLOSE_MOVED] = close_frontend,   [CHANGE_SETTLE] = settle_rule,
        [CHANGE_ABANDON] = abandon_rule};
    struct change *change = CONTAINER_OF(slices, struct change, slices);

    if (change->phase == CHANGE_IDLE)
        return FOREVER;
    if (!list_is_empty(&change->leaving)) {
        struct list *node = change->leaving.next;

        list_remove(node);
        service_table_retire(change->table, CONTAINER_OF(node, struct service, leaving_node));
    } else if (change->phase == CHANGE_LINGER) {
        return linger(change);
    } else if (change->phase == CHANGE_DONE || change->phase == CHANGE_FAILED) {
        return conclude(change);
    } else if (is_phase_over(change)) {
        enter(change, change->phase + 1);
    } else {
        steps[change->phase](change);
        change->position++;
    }
    return 0;
}

static void begin(struct change *change, struct rule_set *set, bool is_hurried)
{
    size_t frontends = 0;

    LIST_EACH (node, &change->table->frontends)
        frontends++;
    change->set = *set;
    set->rules = NULL;
    set->count = 0;
    change->slots = calloc(change->set.count, sizeof *change->slots);
    change->reserves = 0;
    change->announced_range = change->pinned_range = NULL;
    change->next_frontend = change->table->frontends.next;
    change->is_hurried = is_hurried;
    const bool has_memory = frontend_index_init(&change->index, frontends) &&
                            diallers_init(&change->diallers, change->table) &&
                            change->slots != NULL;
    enter(change, has_memory || FAIL_MEMORY(&change->fault) ? CHANGE_INDEX : CHANGE_FAILED);
}

void change_init(struct change *change, struct service_table *table, struct registries *registries,
                 void (*done)(struct change *change, size_t rules, const struct fault *fault))
{
    *change = (struct change){.table = table, .registries = registries, .done = done};
    list_init(&change->leaving);
    list_init(&change->lingering);
    slices_init(&change->slices, &service_loop(&table->shared)->timers, step);
}

void change_start(struct change *change, struct rule_set *set)
{
    begin(change, set, false);
    slices_run(&change->slices);
}

bool change_plan(struct change *change, struct rule_set *set, struct fault *fault)
{
    begin(change, set, true);
    while (change->phase <= CHANGE_BIND)
        step(&change->slices);
    if (change->phase == CHANGE_CLOSE_REMOVED)
        return true;
    *fault = change->fault;
    slices_finish(&change->slices);
    return false;
}

void change_commit(struct change *change)
{
    slices_finish(&change->slices);
}

void change_cut_short(struct change *change)
{
    if (change->phase == CHANGE_IDLE)
        return;
    if (change->phase <= CHANGE_BIND ||
        (change->phase == CHANGE_CLOSE_REMOVED && change->position == 0))
        enter(change, CHANGE_ABANDON);
    change->is_hurried = true;
    slices_finish(&change->slices);
}
