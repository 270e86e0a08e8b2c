#include "connection/census.h"

#include <stdlib.h>

#include "connection/flow.h"
#include "connection/internal.h"
#include "transport/opener.h"
#include "util/array.h"

/* An entry with its own copies of the names. */
struct note {
    struct list node;
    struct census_entry entry;
    char names[];
};

struct notes {
    struct list list;
    bool lacks_some;
};

/* One worker's share. The task goes to that worker, and then back to the main thread. */
struct part {
    struct task task;
    struct census *census;
    struct worker *worker;
    usec since;          /* connections that left the worker by then are noted elsewhere */
    struct worker *heir; /* of any that left later; or NULL */
    struct notes notes;
};

struct rank {
    uint64_t id;
    struct note *note;
};

struct census {
    struct worker *main;
    void (*done)(void *data); /* NULL once nobody waits for it */
    void *data;
    usec started;
    size_t pending; /* parts */
    bool lacks_some;
    struct rank *ranks;
    size_t count;
    size_t taken;
};

/* Notes. */

static struct note *note_new(const struct census_entry *entry)
{
    const char *target = entry->target != NULL ? entry->target : "";
    const size_t rule_size = strlen(entry->subject.rule) + 1;
    const size_t target_size = strlen(target) + 1;
    struct note *note = malloc(sizeof *note + rule_size + target_size);

    if (note == NULL)
        return NULL;
    note->entry = *entry;
    note->entry.subject.rule = memcpy(note->names, entry->subject.rule, rule_size);
    if (entry->target != NULL)
        note->entry.target = memcpy(note->names + rule_size, target, target_size);
    return note;
}

static void take_note(struct notes *notes, struct census_entry entry, const struct endpoint *target)
{
    struct address_name name;

    if (target != NULL) {
        name = transport_name(target, false);
        entry.target = name.text;
    }
    struct note *note = note_new(&entry);
    if (note != NULL)
        list_append(&notes->list, &note->node);
    notes->lacks_some |= note == NULL;
}

enum waits_for census_opener_waits_for(const struct opener *opener)
{
    if (opener->state == OPENER_HANDSHAKING)
        return WAITS_FOR_HANDSHAKE;
    return opener_is_looking_up(opener) ? WAITS_FOR_LOOKUP : WAITS_FOR_CONNECT;
}

static bool is_held_up(const struct bridge *bridge, const struct pump *pump)
{
    if (pump_is_holding(pump))
        return pump->wait != IO_WANT_TIME;
    return bridge->phase != BRIDGE_OPEN && pump->bytes > 0 && stream_unsent(pump->sink) > 0;
}

static bool is_paused(const struct pump *pump, usec now)
{
    return pump->wait == IO_WANT_TIME && pump->resume_at > now;
}

/* A slow client often makes its target slow too, and is then the cause. */
static enum waits_for bridge_waits_for(const struct bridge *bridge, usec now)
{
    if (is_held_up(bridge, &bridge->out))
        return WAITS_FOR_CLIENT;
    if (is_held_up(bridge, &bridge->in))
        return bridge->in.sink == bridge->in.source ? WAITS_FOR_CLIENT : WAITS_FOR_TARGET;
    return is_paused(&bridge->in, now) || is_paused(&bridge->out, now) ? WAITS_FOR_PAUSE
                                                                       : WAITS_FOR_NOTHING;
}

static void note_connection(struct notes *notes, const struct connection *connection, usec now)
{
    const struct endpoint *target = connection->target;
    struct census_entry entry = {.subject = connection_subject(connection),
                                 .age = now - connection->started,
                                 .idle = now - connection->started};

    if (connection->state == CONNECTION_CLOSING)
        return;
    if (connection->state == CONNECTION_BRIDGED) {
        const struct bridge *bridge = &connection->bridge;

        entry.idle = now - bridge->last_traffic;
        entry.bytes_in = bridge->in.bytes;
        entry.bytes_out = bridge_bytes_out(bridge);
        entry.waits_for = bridge_waits_for(bridge, now);
    } else {
        const struct opener *opener = opening_opener(connection->opening);

        entry.waits_for = census_opener_waits_for(opener);
        if (connection->state == CONNECTION_OPENING_RIGHT)
            target = opener->handshake.endpoint;
    }
    take_note(notes, entry, target);
}

static void note_flow(struct notes *notes, const struct flow *flow, usec now)
{
    const struct opener *opener = flow_opener(flow);

    take_note(notes,
              (struct census_entry){.subject = flow_subject(flow),
                                    .age = now - flow->started,
                                    .idle = now - flow->entry.last_traffic,
                                    .bytes_in = flow->bytes_in,
                                    .bytes_out = flow->bytes_out,
                                    .waits_for = opener != NULL ? census_opener_waits_for(opener)
                                                 : flow->queue.first != NULL ? WAITS_FOR_TARGET
                                                                             : WAITS_FOR_NOTHING},
              flow->target);
}

static void note_flows(struct notes *notes, const struct flow_hub *hub, usec now)
{
    for (enum flow_age age = 0; age < FLOW_AGES; age++) {
        LIST_EACH (node, &hub->table.by_age[age])
            note_flow(notes, CONTAINER_OF(node, struct flow, entry.node), now);
    }
}

/* Gathering. */

static void keep(struct census *census, struct note *note)
{
    struct rank *ranks =
        note != NULL ? array_make_room(census->ranks, census->count, sizeof *ranks) : NULL;

    if (ranks == NULL) {
        census->lacks_some = true;
        free(note);
        return;
    }
    census->ranks = ranks;
    ranks[census->count++] = (struct rank){note->entry.subject.id, note};
}

static int compare_ids(const void *first, const void *second)
{
    const struct rank *a = first;
    const struct rank *b = second;

    return (a->id > b->id) - (a->id < b->id);
}

static void ask(struct census *census, struct worker *worker, usec since);

/* An heir may have answered before its new connections came, and so is asked again. */
static void gather(struct task *task)
{
    struct part *part = CONTAINER_OF(task, struct part, task);
    struct census *census = part->census;

    LIST_EACH (node, &part->notes.list)
        keep(census, CONTAINER_OF(node, struct note, node));
    census->lacks_some |= part->notes.lacks_some;
    if (part->heir != NULL && census->done != NULL)
        ask(census, part->heir, part->since);
    free(part);
    if (--census->pending > 0)
        return;
    if (census->done == NULL) {
        census_free(census);
        return;
    }
    if (census->count > 0)
        qsort(census->ranks, census->count, sizeof *census->ranks, compare_ids);
    census->done(census->data);
}

/* The main loop's mailbox outlasts the other workers. Only its own part can find it closed. */
static void survey(struct task *task)
{
    struct part *part = CONTAINER_OF(task, struct part, task);
    const usec now = clock_now();

    LIST_EACH (node, &part->worker->connections)
        note_connection(&part->notes, CONTAINER_OF(node, struct connection, node), now);
    LIST_EACH (node, &part->worker->flow_hubs)
        note_flows(&part->notes, CONTAINER_OF(node, struct flow_hub, node), now);
    if (part->worker->shed_at > part->since) {
        part->heir = part->worker->heir;
        part->since = part->worker->shed_at;
    }
    task_init(task, gather);
    if (!mailbox_post(part->census->main->loop.mailbox, task))
        gather(task);
}

static void ask(struct census *census, struct worker *worker, usec since)
{
    struct part *part = malloc(sizeof *part);

    census->lacks_some |= part == NULL;
    if (part == NULL)
        return;
    *part = (struct part){.census = census, .worker = worker, .since = since};
    list_init(&part->notes.list);
    task_init(&part->task, survey);
    census->pending++;
    mailbox_post(worker->loop.mailbox, &part->task);
}

void census_ask(struct census *census, struct worker *worker)
{
    ask(census, worker, census->started);
}

void census_add(struct census *census, const struct census_entry *entry)
{
    keep(census, note_new(entry));
}

struct census *census_new(struct worker *main, void (*done)(void *data), void *data)
{
    struct census *census = malloc(sizeof *census);

    if (census == NULL)
        return NULL;
    *census = (struct census){.main = main, .done = done, .data = data, .started = clock_now()};
    census_ask(census, main);
    if (census->pending > 0)
        return census;
    free(census);
    return NULL;
}

/* Reading. */

bool census_is_whole(const struct census *census)
{
    return !census->lacks_some;
}

/* A connection that moves between workers may have been noted by both. */
const struct census_entry *census_next(struct census *census)
{
    if (census->taken > 0) {
        free(census->ranks[census->taken - 1].note);
        census->ranks[census->taken - 1].note = NULL;
    }
    while (census->taken > 0 && census->taken < census->count &&
           census->ranks[census->taken].id == census->ranks[census->taken - 1].id)
        census->taken++;
    return census->taken < census->count ? &census->ranks[census->taken++].note->entry : NULL;
}

void census_free(struct census *census)
{
    if (census == NULL)
        return;
    census->done = NULL;
    if (census->pending > 0)
        return;
    for (size_t i = 0; i < census->count; i++)
        free(census->ranks[i].note);
    free(census->ranks);
    free(census);
}
