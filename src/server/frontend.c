#include "server/frontend.h"

#include <stdlib.h>

#include "connection/conflicts.h"
#include "connection/routes.h"
#include "net/handover.h"
#include "report/access_log.h"
#include "util/server_name.h"

#define WARN_EVERY MINUTE

static struct log *log_of(const struct frontend *frontend)
{
    return frontend->acceptor.loop->log;
}

static bool is_routed(const struct frontend *frontend)
{
    return frontend_rule(frontend)->routes != NULL;
}

/* Clients. */

static void refuse_stray(struct frontend *frontend, struct accepted client, const char *name)
{
    struct service_shared *shared = frontend->shared;
    char cause[sizeof(struct server_name) + 32];
    struct text text = text_on(cause, sizeof cause);

    counters_add(&shared->strays, COUNTER_DENIED, 1);
    text_add(&text, "no rule for %s", name[0] != '\0' ? name : "a client without a name");
    if (log_of(frontend)->options.verbose)
        access_log_error(
            log_of(frontend), &shared->stray_errors,
            (struct log_subject){.rule = address_name(&frontend->acceptor.listener.address).text,
                                 .peer = client.peer},
            cause);
    stream_close(&client.stream, true);
}

static void on_name(struct router *router, struct accepted client, const char *name)
{
    struct frontend *frontend = CONTAINER_OF(router, struct frontend, router);
    const size_t route = routes_find(frontend_rule(frontend)->routes, name);

    if (route == ROUTE_NONE) {
        refuse_stray(frontend, client, name);
        return;
    }
    struct service *service = frontend->services[route];
    if (acceptor_admits(&frontend->acceptor, service->rule, &service->owner.stats, &client))
        service_take(service, client);
}

static void on_client(struct acceptor *acceptor, struct accepted client)
{
    struct frontend *frontend = CONTAINER_OF(acceptor, struct frontend, acceptor);

    if (!is_routed(frontend))
        service_take(frontend->services[0], client);
    else if (!router_take(&frontend->router, client, acceptor->rule->options.accept_proxy))
        counters_add(&frontend->shared->strays, COUNTER_FAILED, 1);
}

/* Room. */

static bool has_room(const struct acceptor *acceptor)
{
    const struct frontend *frontend = (const struct frontend *)acceptor;

    if (frontend->has_moved)
        return true;
    return is_routed(frontend) ? router_has_room(&frontend->router)
                               : service_has_room(frontend->services[0]);
}

static void warn_of_shortage(const struct frontend *frontend, const char *cause)
{
    struct service_shared *shared = frontend->shared;

    if (shared->warned_at != 0 && clock_now() - shared->warned_at < WARN_EVERY)
        return;
    shared->warned_at = clock_now();
    log_notice(log_of(frontend), "error", "%s: new clients have to wait: %s",
               address_name(&frontend->acceptor.listener.address).text, cause);
}

static void resume(struct frontend *frontend)
{
    list_remove(&frontend->pause_node);
    acceptor_resume(&frontend->acceptor);
}

static void on_pause(struct acceptor *acceptor, int error)
{
    struct frontend *frontend = CONTAINER_OF(acceptor, struct frontend, acceptor);

    if (error == 0 && router_is_full(&frontend->router))
        warn_of_shortage(frontend, "too many have yet to say their name");
    else if (error != 0 || is_routed(frontend) || !service_is_at_max_conns(frontend->services[0]))
        warn_of_shortage(frontend, strerror(error != 0 ? error : EMFILE));
    else
        counters_add(&frontend->services[0]->counters, COUNTER_WAITS, 1);
    if (list_is_empty(&frontend->pause_node))
        list_append(&frontend->shared->paused, &frontend->pause_node);
    frontend->shared->budget.is_awaited = true;
    /* A client may have left before it could know that it was awaited. */
    if (error == 0)
        frontend_review(frontend);
}

void frontend_review(struct frontend *frontend)
{
    if (has_room(&frontend->acceptor))
        resume(frontend);
}

/* Opening. */

/* An inherited socket may turn out to be for datagrams, which only a plain echo doesn't mind. */
static bool fits_socket(const struct frontend *frontend, const struct rule *rule)
{
    return address_is_datagram(&frontend->acceptor.listener.address) ==
               address_is_datagram(&rule->left.address) ||
           (rule->targets[0].transport->reflects && rule->routes == NULL);
}

static bool can_be_watched(const struct frontend *frontend)
{
    const struct listener *listener = &frontend->acceptor.listener;

    for (size_t i = 0; i < listener->count; i++) {
        if (listener->fds[i] >= frontend->shared->descriptor_limit)
            return false;
    }
    return true;
}

static bool bind_for(struct frontend *frontend, struct service *first, bool overlaps,
                     struct fault *fault)
{
    const struct address *address = &first->rule->left.address;
    const struct listener *listener = &frontend->acceptor.listener;
    struct service_shared *shared = frontend->shared;

    /* The number may by now belong to another rule's socket. */
    if (address->kind == ADDRESS_DESCRIPTOR && !fd_is_inherited(address->descriptor))
        return FAIL(fault, STATUS_REFUSED, "can't listen on %s: no such descriptor was inherited",
                    address_name(address).text);
    if (!acceptor_bind(&frontend->acceptor, first->rule, overlaps, fault))
        return false;
    budget_add(&shared->budget, -(long)listener->count);
    if (!can_be_watched(frontend))
        return FAIL_ERRNO(fault, STATUS_REFUSED, EMFILE, "can't listen on %s",
                          address_name(address).text);
    if (!fits_socket(frontend, first->rule))
        return FAIL(fault, STATUS_REFUSED, "can't listen on %s: it is a datagram socket",
                    address_name(address).text);
    if (!transport_of(&listener->address)->keeps_messages)
        return true;
    frontend->udp =
        udp_server_new(shared->workers.main, listener, &first->owner.stats, &first->admission);
    return frontend->udp != NULL || FAIL_MEMORY(fault);
}

struct frontend *frontend_open(struct service *first, bool overlaps, struct fault *fault)
{
    static const struct acceptor_hooks hooks = {
        .has_room = has_room, .on_client = on_client, .on_pause = on_pause};
    struct service_shared *shared = first->shared;
    struct frontend *frontend = calloc(1, sizeof *frontend);

    if (frontend == NULL) {
        fault_record(fault, STATUS_REFUSED, 0, "out of memory");
        return NULL;
    }
    frontend->shared = shared;
    list_init(&frontend->node);
    list_init(&frontend->pause_node);
    acceptor_init(&frontend->acceptor, service_loop(shared), NULL, &hooks);
    router_init(&frontend->router, service_loop(shared), &shared->budget, on_name);
    if (bind_for(frontend, first, overlaps, fault))
        return frontend;
    frontend_free(frontend);
    return NULL;
}

bool frontend_suits(const struct frontend *frontend, const struct rule *rule)
{
    return conflicts_same_listener(frontend_rule(frontend), rule) && fits_socket(frontend, rule);
}

void frontend_succeed(struct frontend *frontend, struct frontend *old)
{
    acceptor_pause(&old->acceptor);
    budget_add(&frontend->shared->budget,
               handover_sockets(&frontend->acceptor.listener, &old->acceptor.listener));
    resume(old);
}

void frontend_serve(struct frontend *frontend, struct service **services)
{
    struct acceptor *acceptor = &frontend->acceptor;
    struct rule *rule = services[0]->rule;
    struct fault fault;

    free(frontend->services);
    frontend->services = services;
    acceptor->rule = rule;
    acceptor->stats = is_routed(frontend) ? NULL : &services[0]->owner.stats;
    if (!listener_update(&acceptor->listener, &rule->options.net, &fault))
        log_notice(log_of(frontend), "error", "%s", fault.text);
    if (frontend->udp != NULL)
        udp_server_set_rule(frontend->udp, rule);
    else
        resume(frontend);
}

/* Closing. */

static void close_sockets(struct frontend *frontend)
{
    udp_server_free(frontend->udp);
    frontend->udp = NULL;
    list_remove(&frontend->pause_node);
    budget_add(&frontend->shared->budget, (long)frontend->acceptor.listener.count);
    acceptor_close(&frontend->acceptor);
}

bool frontend_linger(struct frontend *frontend)
{
    frontend->has_moved = true;
    for (size_t i = 0; i < routes_count(frontend_rule(frontend)->routes); i++)
        frontend->services[i]->keeps_queue = true;
    return handover_refuse_newcomers(&frontend->acceptor.listener);
}

void frontend_retire(struct frontend *frontend, bool drains)
{
    /* The queue of an inherited socket is kept for the next process. */
    const bool owns_queue = frontend->acceptor.listener.address.kind != ADDRESS_DESCRIPTOR;

    if (frontend->udp != NULL && drains) {
        udp_server_drain(frontend->udp);
        return;
    }
    if (frontend->udp == NULL && owns_queue)
        acceptor_take_queued(&frontend->acceptor);
    close_sockets(frontend);
}

void frontend_free(struct frontend *frontend)
{
    close_sockets(frontend);
    router_clear(&frontend->router);
    admission_reserve(&frontend->router.admission, 0);
    list_remove(&frontend->node);
    free(frontend->services);
    free(frontend);
}
