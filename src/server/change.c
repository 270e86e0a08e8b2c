#include "server/change_steps.h"

#include <stdlib.h>

#include "util/heap.h"

static void enter(struct change *change, enum change_phase phase)
{
    change->phase = phase;
    change->position = 0;
    if (phase == CHANGE_APPLY)
        registries_commit(change->registries);
    else if (phase == CHANGE_ABANDON)
        registries_abandon(change->registries);
}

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
    case CHANGE_LINGER:
        return list_is_empty(&change->lingering);
    case CHANGE_DONE:
    case CHANGE_FAILED:
        return false;
    case CHANGE_ABANDON:
        return change->set.count == 0;
    default:
        return change->position == change->set.count;
    }
}

static usec step_in_phase(struct change *change)
{
    switch (change->phase) {
    case CHANGE_INDEX:
        change_index_frontend(change);
        break;
    case CHANGE_CLAIM_UNCHANGED:
    case CHANGE_CLAIM:
        change_claim_frontend(change);
        break;
    case CHANGE_BIND:
        if (!change_bind_rule(change))
            enter(change, CHANGE_ABANDON);
        break;
    case CHANGE_CLOSE_REMOVED:
    case CHANGE_CLOSE_MOVED:
        change_close_frontend(change);
        break;
    case CHANGE_APPLY:
        change_apply_rules(change);
        break;
    case CHANGE_SETTLE:
        change_settle_rule(change);
        break;
    case CHANGE_LINGER:
        return change_linger(change);
    case CHANGE_ABANDON:
        change_abandon_rule(change);
        break;
    default:
        return conclude(change);
    }
    change->position++;
    return 0;
}

static usec step(struct slices *slices)
{
    struct change *change = CONTAINER_OF(slices, struct change, slices);

    if (change->phase == CHANGE_IDLE)
        return FOREVER;
    if (!list_is_empty(&change->leaving)) {
        struct list *node = change->leaving.next;

        list_remove(node);
        service_table_retire(change->table, CONTAINER_OF(node, struct service, leaving_node));
    } else if (is_phase_over(change)) {
        enter(change, change->phase + 1);
    } else {
        return step_in_phase(change);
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
