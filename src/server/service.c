#include "server/service.h"

#include <stdlib.h>

#include "report/access_log.h"
#include "server/acceptor.h"
#include "server/redial.h"
#include "server/service_log.h"

/* On a shared address the backlog is everybody's, so a full rule has a queue of its own. */
enum { QUEUE_MAX = 1024 };

struct queued_client {
    struct list node;
    struct accepted client;
    long descriptors;
    usec since;
};

static void on_close(struct connection_owner *owner, const struct rule *rule)
{
    admission_leave(&CONTAINER_OF(owner, struct service, owner)->admission, rule_descriptors(rule));
}

struct service *service_new(struct service_shared *shared, struct rule *rule)
{
    static const struct connection_hooks hooks = {
        .on_error = service_log_error, .on_end = service_log_end, .on_close = on_close};
    struct service *service = calloc(1, sizeof *service);

    if (service == NULL)
        return NULL;
    service->shared = shared;
    service->rule = rule_retain(rule);
    service->admission.budget = &shared->budget;
    service->owner = (struct connection_owner){
        .hooks = &hooks, .stats = {.counters = &service->counters, .worker_count = 1}};
    list_init(&service->node);
    list_init(&service->queue);
    list_init(&service->queueing_node);
    stats_meter_init(&service->meter);
    return service;
}

void service_free(struct service *service)
{
    list_remove(&service->node);
    log_flush_limit(service_loop(service->shared)->log, &service->owner.stats.errors);
    free(service->owner.stats.thread_counters);
    redial_free(service->redial);
    rule_release(service->rule);
    free(service);
}

struct address service_address(const struct service *service, const struct listener *listener)
{
    struct address address = listener->address;

    if (!address_is_datagram(&address))
        address.protocol = service->rule->left.address.protocol;
    return address;
}

static struct address_name name_of(const struct rule *rule, const struct address *address)
{
    const struct word_list *names = &rule->options.sni;
    struct address_name name;
    struct text text = text_on(name.text, sizeof name.text);

    text_add(&text, "%s", address_name(address).text);
    if (names->count > 0)
        text_add(&text, " %s", names->items[0]);
    return name;
}

void service_set_name(struct service *service, const struct listener *listener)
{
    const struct address address = service_address(service, listener);

    service->owner.stats.name = name_of(service->rule, &address);
}

struct address_name service_line_name(const struct service *service)
{
    const struct rule *range = service->rule->range;

    return range != NULL ? name_of(range, &range->left.address) : service->owner.stats.name;
}

bool service_is_at_max_conns(const struct service *service)
{
    return admission_is_at_limit(&service->admission, service->rule->options.max_conns);
}

static bool has_descriptors(const struct service *service)
{
    return admission_has_room(&service->admission, rule_descriptors(service->rule));
}

bool service_has_room(const struct service *service)
{
    return service->queued == 0 && !service_is_at_max_conns(service) && has_descriptors(service);
}

static void count_failure(struct service *service)
{
    counters_add(&service->counters, COUNTER_FAILED, 1);
    counters_add(&service->counters, COUNTER_ENDED, 1);
}

static void serve(struct service *service, struct accepted client)
{
    struct worker *worker = worker_pool_pick(&service->shared->workers, &service->owner.stats);

    admission_enter(&service->admission, rule_descriptors(service->rule));
    if (connection_start(worker, service->rule, &service->owner, client))
        return;
    count_failure(service);
    on_close(&service->owner, service->rule);
}

static bool enqueue(struct service *service, struct accepted client)
{
    struct queued_client *queued =
        service->queued < QUEUE_MAX && has_descriptors(service) ? malloc(sizeof *queued) : NULL;

    if (queued == NULL)
        return false;
    *queued = (struct queued_client){
        .client = client, .descriptors = rule_descriptors(service->rule), .since = clock_now()};
    list_append(&service->queue, &queued->node);
    admission_enter(&service->admission, queued->descriptors);
    counters_add(&service->counters, COUNTER_WAITS, 1);
    admission_mark_waiting(&service->admission, 1);
    if (service->queued++ == 0)
        list_append(&service->shared->queueing, &service->queueing_node);
    service->shared->budget.is_awaited = true;
    /* A client may have left before it could know that it was awaited. */
    service_advance_queue(service);
    return true;
}

static struct accepted dequeue(struct service *service)
{
    struct queued_client *queued = CONTAINER_OF(service->queue.next, struct queued_client, node);
    const struct accepted client = queued->client;

    list_remove(&queued->node);
    if (--service->queued == 0)
        list_remove(&service->queueing_node);
    admission_mark_waiting(&service->admission, -1);
    admission_leave(&service->admission, queued->descriptors);
    free(queued);
    return client;
}

void service_take(struct service *service, struct accepted client)
{
    if (service_has_room(service)) {
        serve(service, client);
    } else if (!enqueue(service, client)) {
        access_log_error(service_loop(service->shared)->log, &service->owner.stats.errors,
                         acceptor_subject(&service->owner.stats, &client),
                         "refused: its rule has no room for more clients");
        count_failure(service);
        stream_close(&client.stream, true);
    }
}

void service_advance_queue(struct service *service)
{
    while (service->queued > 0 && !service_is_at_max_conns(service))
        serve(service, dequeue(service));
}

void service_extend_census(const struct service *service, struct census *census)
{
    const usec now = clock_now();

    LIST_EACH (node, &service->queue) {
        const struct queued_client *queued = CONTAINER_OF(node, struct queued_client, node);

        census_add(census, &(struct census_entry){
                               .subject = acceptor_subject(&service->owner.stats, &queued->client),
                               .age = now - queued->since,
                               .idle = now - queued->since,
                               .waits_for = WAITS_FOR_ROOM});
    }
}

void service_clear_queue(struct service *service)
{
    while (service->queued > 0) {
        struct accepted client = dequeue(service);

        count_failure(service);
        stream_close(&client.stream, true);
    }
}

void service_retire(struct service *service)
{
    if (service->redial != NULL)
        redial_stop(service->redial, false);
    if (!service->keeps_queue)
        service_clear_queue(service);
    admission_reserve(&service->admission, 0);
}
