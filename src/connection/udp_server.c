#include "connection/udp_server.h"

#include <stdlib.h>

#include "connection/flow.h"
#include "net/multicast.h"
#include "report/access_log.h"

#define DEFAULT_IDLE_TIMEOUT MINUTE
#define DRAIN_IDLE_TIMEOUT (500 * MILLISECOND)

enum { DEFAULT_MAX_FLOWS = 4096, FIRST_UNPRIVILEGED_PORT = 1024 };

/* How long a flow must have been quiet to give way to a new client when the table is full. */
static const usec displaceable_after[FLOW_AGES] = {2 * SECOND, 30 * SECOND};

struct udp_server {
    struct flow_hub hub;
    const struct listener *listener;
    struct rule *rule;
    struct timer expiry;
    union ip own_source; /* for multicast_is_own */
    bool is_draining;
};

static struct flow *flow_of(struct flow_entry *entry)
{
    return entry != NULL ? CONTAINER_OF(entry, struct flow, entry) : NULL;
}

static struct log *log_of(const struct udp_server *server)
{
    return server->hub.worker->loop.log;
}

static usec idle_timeout(const struct udp_server *server)
{
    return usec_min(rule_idle_timeout(server->rule, DEFAULT_IDLE_TIMEOUT),
                    server->is_draining ? DRAIN_IDLE_TIMEOUT : FOREVER);
}

static bool is_busy(const struct udp_server *server, const struct flow *flow)
{
    return (server->is_draining && flow->awaits_reply) || flow_has_input(flow);
}

/* Ends the flows that have been quiet that long, and returns when the next will have been. */
static usec end_quiet_flows(struct udp_server *server, usec limit, const char *reason)
{
    const usec now = clock_now();
    usec due = FOREVER;

    for (enum flow_age age = 0; age < FLOW_AGES; age++) {
        struct flow_entry *entry;

        while ((entry = flow_table_quietest(&server->hub.table, age)) != NULL &&
               now - entry->last_traffic >= limit) {
            if (limit > 0 && is_busy(server, flow_of(entry)))
                flow_table_touch(&server->hub.table, entry, now);
            else
                flow_end(flow_of(entry), reason);
        }
        if (entry != NULL)
            due = usec_min(due, entry->last_traffic + limit - now);
    }
    return due;
}

static void expire(struct timer *timer)
{
    struct udp_server *server = CONTAINER_OF(timer, struct udp_server, expiry);

    timer_start_deadline(timer, end_quiet_flows(server, idle_timeout(server),
                                                server->is_draining ? "shutdown" : "idle timeout"));
}

static bool permits(struct udp_server *server, const union ip *peer)
{
    if (access_permits(&server->rule->options.access, peer))
        return true;
    flow_hub_count(&server->hub, COUNTER_DENIED, 1);
    access_log_denied(log_of(server), &server->hub.stats->errors,
                      (struct log_subject){.rule = server->hub.stats->name.text, .peer = *peer});
    return false;
}

/* Datagrams that are denied, or that a relay has sent itself, are no traffic: they are neither
 * dumped nor counted in bytes. */
static void remove_unwanted(struct udp_server *server, struct datagram_arrival *arrival)
{
    const bool relays = !server->rule->targets[0].transport->reflects;

    for (struct datagram **link = &arrival->first; *link != NULL;) {
        const union ip *peer = &(*link)->route->peer.ip;

        if (!(relays && multicast_is_own(peer, &server->own_source)) && permits(server, peer)) {
            link = &(*link)->next;
        } else {
            arrival->bytes -= (*link)->size;
            *link = (*link)->next;
        }
    }
}

/* Answering itself, or one of the classic small services, would never end. */
static bool may_echo(const struct udp_server *server, const struct datagram_route *route)
{
    const struct listener *listener = server->listener;
    const union ip *peer = &route->peer.ip;
    struct socket_address own;

    if (!ip_is_set(peer))
        return !socket_address_from_path(&own, listener->address.host) ||
               !socket_address_equal(&own, &route->peer);
    return ip_port(peer) >= FIRST_UNPRIVILEGED_PORT &&
           (ip_port(peer) != listener->address.port ||
            !ip_same_host(peer, ip_is_set(&route->local) ? &route->local : &listener->first));
}

static void echo(struct udp_server *server, size_t socket, struct datagram *list)
{
    const struct datagram_route *judged = NULL;
    bool is_safe = false;

    for (struct datagram **link = &list; *link != NULL;) {
        if ((*link)->route != judged) {
            judged = (*link)->route;
            is_safe = may_echo(server, judged);
        }
        flow_hub_count(&server->hub, COUNTER_DROPPED, !is_safe);
        if (is_safe)
            link = &(*link)->next;
        else
            *link = (*link)->next;
    }
    const struct datagram_tap_source source = {.options = &server->rule->options.tap,
                                               .rule = server->hub.stats->name.text,
                                               .fd = server->hub.sockets[socket].fd};
    datagram_tap_show(&server->hub.tap, source, TAP_RECEIVED, list);
    datagram_tap_show(&server->hub.tap, source, TAP_SENT, list);
    flow_hub_reply(&server->hub, socket, list);
}

static bool make_room(struct udp_server *server, usec now)
{
    const int64_t chosen = server->rule->options.max_conns;
    const struct admission *admission = server->hub.admission;

    if ((chosen != UNSET ? !admission_is_at_limit(admission, chosen)
                         : admission->clients < DEFAULT_MAX_FLOWS) &&
        admission_has_room(admission, 1))
        return true;
    for (enum flow_age age = 0; age < FLOW_AGES; age++) {
        struct flow_entry *entry = flow_table_quietest(&server->hub.table, age);

        if (entry != NULL && now - entry->last_traffic >= displaceable_after[age]) {
            flow_end(flow_of(entry), "gave way to a new client");
            return true;
        }
    }
    log_limited(log_of(server), &server->hub.stats->errors,
                "%s: dropping the datagrams of new clients, with %ld flows open (see --max-conns)",
                address_name(&server->listener->address).text, (long)admission->clients);
    return false;
}

/* NULL, with the datagram counted, if the client gets no flow. */
static struct flow *find_flow(struct udp_server *server, size_t socket,
                              const struct datagram_route *route, usec now)
{
    struct flow *flow = flow_of(flow_table_find(&server->hub.table, route));

    if (flow != NULL) {
        if (flow->batch == NULL)
            flow->entry.age = FLOW_ESTABLISHED;
        flow_table_touch(&server->hub.table, &flow->entry, now);
        return flow;
    }
    if (!server->is_draining && make_room(server, now))
        flow = flow_open(&server->hub, server->rule, route, socket);
    flow_hub_count(&server->hub, COUNTER_DROPPED, flow == NULL);
    if (flow != NULL && !timer_is_running(&server->expiry))
        timer_start_deadline(&server->expiry, idle_timeout(server));
    return flow;
}

/* Sorts the batch by client, so that each flow sends its part in one call. */
static void relay(struct udp_server *server, size_t socket, struct datagram *list)
{
    const usec now = clock_now();
    struct flow *first = NULL;
    struct flow **tail = &first;
    struct flow *flow = NULL;

    for (struct datagram *one = list, *next; one != NULL; one = next) {
        next = one->next;
        if (flow == NULL || !datagram_route_equal(&flow->entry.route, one->route))
            flow = find_flow(server, socket, one->route, now);
        if (flow == NULL)
            continue;
        if (flow->batch == NULL) {
            flow->batch_tail = &flow->batch;
            flow->next_in_batch = NULL;
            *tail = flow;
            tail = &flow->next_in_batch;
        }
        *one = (struct datagram){.data = one->data, .size = one->size};
        *flow->batch_tail = one;
        flow->batch_tail = &one->next;
    }
    while ((flow = first) != NULL) {
        list = flow->batch;
        first = flow->next_in_batch;
        flow->batch = NULL;
        flow_forward(flow, list);
    }
}

static void on_datagrams(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct udp_server *server = data;
    struct flow_hub *hub = &server->hub;
    size_t socket = 0;

    if (datagram_tap_holds(&hub->tap, &server->rule->options.tap, TAP_RECEIVED)) {
        loop_unwatch(&hub->worker->loop, fd);
        return;
    }
    while (hub->sockets[socket].fd != fd)
        socket++;
    struct datagram_arrival arrival =
        datagram_receive(&hub->worker->loop, &hub->sockets[socket], SIZE_MAX);
    remove_unwanted(server, &arrival);
    flow_hub_count(hub, COUNTER_BYTES_IN, arrival.bytes);
    flow_hub_count(hub, COUNTER_DROPPED, arrival.dropped);
    if (server->rule->targets[0].transport->reflects)
        echo(server, socket, arrival.first);
    else
        relay(server, socket, arrival.first);
}

static void resume(struct timer *timer)
{
    struct udp_server *server = CONTAINER_OF(timer, struct udp_server, hub.tap.resume);

    if (!listener_watch(server->listener, &server->hub.worker->loop, AE_READABLE, on_datagrams,
                        server))
        timer_start(timer, SECOND);
    flow_hub_resume(&server->hub);
}

struct udp_server *udp_server_new(struct worker *worker, const struct listener *listener,
                                  struct service_stats *stats, struct admission *admission)
{
    struct udp_server *server = malloc(sizeof *server);

    if (server == NULL)
        return NULL;
    *server = (struct udp_server){.hub = {.worker = worker, .stats = stats, .admission = admission},
                                  .listener = listener};
    datagram_tap_init(&server->hub.tap, &worker->loop, resume);
    list_append(&worker->flow_hubs, &server->hub.node);
    flow_table_init(&server->hub.table);
    timer_init(&server->expiry, &worker->loop.timers, expire);
    for (size_t i = 0; i < listener->count; i++)
        server->hub.sockets[i] = datagram_prepare(listener->fds[i], true);
    return server;
}

void udp_server_set_rule(struct udp_server *server, struct rule *rule)
{
    server->rule = rule;
    for (enum flow_age age = 0; age < FLOW_AGES; age++) {
        LIST_EACH (node, &server->hub.table.by_age[age])
            flow_follow(CONTAINER_OF(node, struct flow, entry.node), rule);
    }
    expire(&server->expiry);
    resume(&server->hub.tap.resume);
}

void udp_server_drain(struct udp_server *server)
{
    server->is_draining = true;
    expire(&server->expiry);
}

void udp_server_free(struct udp_server *server)
{
    if (server == NULL)
        return;
    end_quiet_flows(server, 0, "shutdown");
    timer_stop(&server->expiry);
    timer_stop(&server->hub.tap.resume);
    listener_watch(server->listener, &server->hub.worker->loop, AE_NONE, NULL, NULL);
    list_remove(&server->hub.node);
    flow_table_destroy(&server->hub.table);
    free(server);
}
