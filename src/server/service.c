#include "server/service.h"

#include <stdlib.h>

#include "connection/announce.h"
#include "connection/balance.h"
#include "connection/conflicts.h"
#include "server/service_log.h"

#define WARN_EVERY MINUTE

static struct loop *loop_of(const struct service *service)
{
    return &service->shared->workers.main->loop;
}

static void warn_of_shortage(const struct service *service, int error)
{
    struct service_shared *shared = service->shared;

    if (shared->warned_at != 0 && clock_now() - shared->warned_at < WARN_EVERY)
        return;
    shared->warned_at = clock_now();
    log_notice(loop_of(service)->log, "error", "%s: new clients have to wait: %s",
               address_name(&service->acceptor.listener.address).text, strerror(error));
}

static bool is_at_max_conns(const struct service *service)
{
    const int64_t limit = service->rule->options.max_conns;

    return limit != UNSET && service->admission.clients >= limit;
}

/* One client is always worth a try, so that no rule starves. */
static bool has_room(const struct acceptor *acceptor)
{
    const struct service *service = CONTAINER_OF(acceptor->stats, struct service, owner.stats);

    return !is_at_max_conns(service) &&
           (service->shared->budget.spare >= rule_descriptors(service->rule) ||
            service->admission.clients == 0);
}

static void on_close(struct connection_owner *owner, const struct rule *rule)
{
    admission_leave(&CONTAINER_OF(owner, struct service, owner)->admission, rule_descriptors(rule));
}

static void on_client(struct acceptor *acceptor, struct accepted client)
{
    struct service *service = CONTAINER_OF(acceptor, struct service, acceptor);

    admission_enter(&service->admission, rule_descriptors(service->rule));
    if (connection_start(worker_pool_pick(&service->shared->workers), service->rule,
                         &service->owner, client))
        return;
    counters_add(service->counters, COUNTER_FAILED, 1);
    counters_add(service->counters, COUNTER_ENDED, 1);
    on_close(&service->owner, service->rule);
}

static void on_pause(struct acceptor *acceptor, int error)
{
    struct service *service = CONTAINER_OF(acceptor, struct service, acceptor);

    if (error != 0 || !is_at_max_conns(service))
        warn_of_shortage(service, error != 0 ? error : EMFILE);
    list_remove(&service->pause_node);
    list_append(&service->shared->paused, &service->pause_node);
    service->shared->budget.is_awaited = true;
    /* A client may have left before it could know that it was awaited. */
    if (error == 0 && has_room(acceptor))
        service_resume(service);
}

void service_resume(struct service *service)
{
    list_remove(&service->pause_node);
    acceptor_resume(&service->acceptor);
}

/* An inherited socket may turn out to be for datagrams, which only echo doesn't mind. */
static bool fits_socket(const struct service *service, const struct rule *rule)
{
    return address_is_datagram(&service->acceptor.listener.address) ==
               address_is_datagram(&rule->left.address) ||
           rule->targets[0].transport->reflects;
}

static bool bind_service(struct service *service, bool overlaps, struct fault *fault)
{
    const struct address *address = &service->rule->left.address;
    const struct listener *listener = &service->acceptor.listener;
    struct service_shared *shared = service->shared;

    /* The number may by now belong to another rule's socket. */
    if (address->kind == ADDRESS_DESCRIPTOR &&
        !fd_is_inherited(&shared->inherited, address->descriptor))
        return FAIL(fault, STATUS_REFUSED, "can't listen on %s: no such descriptor was inherited",
                    address_name(address).text);
    if (!acceptor_bind(&service->acceptor, service->rule, overlaps, fault))
        return false;
    shared->budget.spare -= (long)listener->count;
    if (!fits_socket(service, service->rule))
        return FAIL(fault, STATUS_REFUSED, "can't listen on %s: it is a datagram socket",
                    address_name(address).text);
    if (!transport_of(&listener->address)->keeps_messages)
        return true;
    service->udp =
        udp_server_new(shared->workers.main, listener, &service->owner.stats, &service->admission);
    return service->udp != NULL || FAIL_MEMORY(fault);
}

struct service *service_open(struct service_shared *shared, struct rule *rule, bool overlaps,
                             struct fault *fault)
{
    static const struct connection_hooks connection_hooks = {
        .on_error = service_log_error, .on_end = service_log_end, .on_close = on_close};
    static const struct acceptor_hooks acceptor_hooks = {has_room, on_client, on_pause};
    struct service *service =
        calloc(1, sizeof *service + shared->worker_count * sizeof(struct counters));

    if (service == NULL) {
        fault_record(fault, STATUS_REFUSED, 0, "out of memory");
        return NULL;
    }
    service->shared = shared;
    service->rule = rule_retain(rule);
    service->admission.budget = &shared->budget;
    service->owner = (struct connection_owner){
        .hooks = &connection_hooks,
        .stats = {.counters = service->counters, .worker_count = shared->worker_count}};
    list_init(&service->node);
    list_init(&service->pause_node);
    stats_meter_init(&service->meter);
    acceptor_init(&service->acceptor, loop_of(service), &service->owner.stats, &acceptor_hooks);
    if (bind_service(service, overlaps, fault))
        return service;
    service_free(service);
    return NULL;
}

bool service_suits(const struct service *service, const struct rule *rule)
{
    return conflicts_same_listener(service->rule, rule) && fits_socket(service, rule);
}

static bool has_self_signed(const struct rule *rule)
{
    return rule->left.tls != NULL && tls_self_signed_pin(rule->left.tls) != NULL;
}

void service_apply(struct service *service, struct rule *rule)
{
    struct rule *previous = service->rule;

    service->acceptor.rule = service->rule = rule_retain(rule);
    if (!service->is_started || !has_self_signed(previous))
        announce_pin(loop_of(service)->log, rule);
    if (service->is_started) {
        balance_inherit(rule, previous);
        listener_tune(&service->acceptor.listener, &rule->options.net);
    } else {
        announce_listener(loop_of(service)->log, rule, &service->acceptor.listener);
    }
    service->is_started = true;
    if (service->udp != NULL)
        udp_server_set_rule(service->udp, rule);
    else
        service_resume(service);
    rule_release(previous);
}

void service_close(struct service *service)
{
    udp_server_free(service->udp);
    service->udp = NULL;
    list_remove(&service->pause_node);
    service->shared->budget.spare += (long)service->acceptor.listener.count;
    acceptor_close(&service->acceptor);
}

void service_retire(struct service *service, bool drains)
{
    /* The queue of an inherited socket is kept for the next process. */
    const bool owns_queue = service->acceptor.listener.address.kind != ADDRESS_DESCRIPTOR;

    if (service->udp != NULL && drains) {
        udp_server_drain(service->udp);
        return;
    }
    if (service->udp == NULL && owns_queue)
        acceptor_take_queued(&service->acceptor);
    service_close(service);
}

void service_free(struct service *service)
{
    service_close(service);
    list_remove(&service->node);
    log_flush_limit(loop_of(service)->log, &service->owner.stats.errors);
    rule_release(service->rule);
    free(service);
}
