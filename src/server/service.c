#include "server/service.h"

#include <poll.h>
#include <stdlib.h>

#include "connection/announce.h"
#include "connection/balance.h"
#include "connection/prepare.h"
#include "connection/session.h"
#include "util/fd.h"

#define RETRY_AFTER (100 * MILLISECOND)
#define WARN_EVERY MINUTE

enum { ACCEPTS_PER_TURN = 32, LAST_ACCEPTS = 65536 };

static struct loop *loop_of(const struct service *service)
{
    return &service->shared->workers.main->loop;
}

static void unwatch(struct service *service)
{
    listener_watch(&service->listener, loop_of(service), AE_NONE, NULL, NULL);
}

static void warn_of_shortage(const struct service *service, int error)
{
    struct service_shared *shared = service->shared;

    if (shared->warned_at != 0 && clock_now() - shared->warned_at < WARN_EVERY)
        return;
    shared->warned_at = clock_now();
    log_notice(loop_of(service)->log, "error", "%s: new clients have to wait: %s",
               address_name(&service->listener.address).text, strerror(error));
}

static bool is_at_max_conns(const struct service *service)
{
    const int64_t limit = service->rule->options.max_conns;

    return limit != UNSET && service->stats->clients >= limit;
}

/* One client is always worth a try, so that no rule starves. */
static bool has_room(const struct service *service)
{
    return !is_at_max_conns(service) &&
           (service->shared->budget.spare >= session_cost(service->rule) ||
            service->stats->clients == 0);
}

/* The timer covers what no client's leaving would announce, such as a shortage in the system. */
static void pause_service(struct service *service, usec retry_after)
{
    unwatch(service);
    list_remove(&service->pause_node);
    list_append(&service->shared->paused, &service->pause_node);
    service->shared->budget.is_awaited = true;
    timer_start(&service->retry, retry_after);
}

/* False, with errno set, if there is nobody to accept. */
static bool accept_client(struct service *service, int listening)
{
    const struct rule_options *options = &service->rule->options;
    struct newcomer newcomer = {.kind = listener_kind(&service->listener)};

    newcomer.fd = listener_accept(&service->listener, listening, &options->net, &newcomer.peer);
    if (newcomer.fd < 0)
        return errno == ECONNABORTED;
    if (access_permits(&options->access, &newcomer.peer)) {
        announce_client(loop_of(service)->log, &service->listener, &newcomer.peer);
        session_admit(worker_pool_pick(&service->shared->workers), service->rule, service->stats,
                      &newcomer);
    } else {
        service_stats_deny(service->stats, loop_of(service)->log, &newcomer.peer);
        fd_reset(&newcomer.fd);
    }
    return true;
}

/* Returns 0, or the errno that ended the round. An accept that finds nobody costs several times as
 * much as asking first. */
static int accept_clients(struct service *service, int listening, int limit)
{
    for (int i = 0; i < limit && has_room(service); i++) {
        if (i > 0 && fd_poll(listening, POLLIN, 0) == 0)
            break;
        if (!accept_client(service, listening))
            return errno;
    }
    return 0;
}

static void on_client(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct service *service = data;

    if (!has_room(service)) {
        if (!is_at_max_conns(service))
            warn_of_shortage(service, EMFILE);
        pause_service(service, FOREVER);
        /* A client may have left before it could know that it was awaited. */
        if (has_room(service))
            service_resume(service);
        return;
    }
    const int error = accept_clients(service, fd, ACCEPTS_PER_TURN);
    if (error != 0 && !fd_would_block(error)) {
        warn_of_shortage(service, error);
        pause_service(service, RETRY_AFTER);
    }
}

void service_resume(struct service *service)
{
    list_remove(&service->pause_node);
    timer_stop(&service->retry);
    if (!listener_watch(&service->listener, loop_of(service), AE_READABLE, on_client, service))
        pause_service(service, RETRY_AFTER);
}

static void on_retry(struct timer *timer)
{
    service_resume(CONTAINER_OF(timer, struct service, retry));
}

/* An inherited socket may turn out to be for datagrams, which only echo doesn't mind. */
static bool fits_socket(const struct service *service, const struct rule *rule)
{
    return address_is_datagram(&service->listener.address) == address_is_datagram(&rule->listen) ||
           rule->mode == MODE_ECHO;
}

static bool bind_service(struct service *service, bool overlaps, struct fault *fault)
{
    struct listener_request request = rule_listener(service->rule);
    struct service_shared *shared = service->shared;

    request.overlaps = overlaps;
    /* The number may by now belong to another rule's socket. */
    if (request.address->kind == ADDRESS_DESCRIPTOR &&
        !fd_is_inherited(&shared->inherited, request.address->descriptor))
        return FAIL(fault, STATUS_REFUSED, "can't listen on %s: no such descriptor was inherited",
                    address_name(request.address).text);
    if (!listener_open(&service->listener, request, fault))
        return false;
    shared->budget.spare -= (long)service->listener.count;
    if (!fits_socket(service, service->rule))
        return FAIL(fault, STATUS_REFUSED, "can't listen on %s: it is a datagram socket",
                    address_name(request.address).text);
    service->stats = service_stats_new(&shared->budget, shared->worker_count);
    if (service->stats == NULL)
        return FAIL_MEMORY(fault);
    if (!address_is_datagram(&service->listener.address))
        return true;
    service->udp = udp_server_new(shared->workers.main, &service->listener, service->stats);
    return service->udp != NULL || FAIL_MEMORY(fault);
}

struct service *service_open(struct service_shared *shared, struct rule *rule, bool overlaps,
                             struct fault *fault)
{
    struct service *service = malloc(sizeof *service);

    if (service == NULL) {
        fault_record(fault, STATUS_REFUSED, 0, "out of memory");
        return NULL;
    }
    *service = (struct service){.shared = shared, .rule = rule_retain(rule)};
    list_init(&service->node);
    list_init(&service->pause_node);
    stats_meter_init(&service->meter);
    timer_init(&service->retry, loop_of(service)->ae, on_retry);
    if (bind_service(service, overlaps, fault))
        return service;
    service_free(service);
    return NULL;
}

bool service_suits(const struct service *service, const struct rule *rule)
{
    return prepare_same_listener(service->rule, rule) && fits_socket(service, rule);
}

static bool has_self_signed(const struct rule *rule)
{
    return rule->server_tls != NULL && tls_self_signed_pin(rule->server_tls) != NULL;
}

void service_apply(struct service *service, struct rule *rule)
{
    struct rule *previous = service->rule;

    service->rule = rule_retain(rule);
    if (!service->is_started || !has_self_signed(previous))
        announce_pin(loop_of(service)->log, rule);
    if (service->is_started) {
        balance_inherit(rule, previous);
        listener_tune(&service->listener, &rule->options.net);
    } else {
        announce_listener(loop_of(service)->log, rule, &service->listener);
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
    timer_stop(&service->retry);
    unwatch(service);
    service->shared->budget.spare += (long)service->listener.count;
    listener_close(&service->listener);
}

void service_retire(struct service *service, bool drains)
{
    /* The queue of an inherited socket is kept for the next process. */
    const bool owns_queue = service->listener.address.kind != ADDRESS_DESCRIPTOR;

    if (service->udp != NULL && drains) {
        udp_server_drain(service->udp);
        return;
    }
    for (size_t i = 0; service->udp == NULL && owns_queue && i < service->listener.count; i++)
        accept_clients(service, service->listener.fds[i], LAST_ACCEPTS);
    service_close(service);
}

void service_free(struct service *service)
{
    service_close(service);
    list_remove(&service->node);
    if (service->stats != NULL)
        log_flush_limit(loop_of(service)->log, &service->stats->errors);
    free(service->stats);
    rule_release(service->rule);
    free(service);
}
