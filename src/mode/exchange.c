#include "mode/exchange.h"

#include <stdlib.h>

#include "mode/flow.h"
#include "report/hexdump.h"

#define DEFAULT_IDLE_TIMEOUT MINUTE
#define DRAIN_IDLE_TIMEOUT (500 * MILLISECOND)

enum { DEFAULT_MAX_FLOWS = 4096, FIRST_UNPRIVILEGED_PORT = 1024 };

/* How long a flow must have been quiet to give way to a new client when the table is full. */
static const usec displaceable_after[FLOW_AGES] = {2 * SECOND, 30 * SECOND};

struct exchange {
    struct flow_hub hub;
    const struct listener *listener;
    struct rule *rule;
    struct timer expiry;
    bool is_draining;
};

static struct flow *flow_of(struct flow_entry *entry)
{
    return entry != NULL ? OWNER(entry, struct flow, entry) : NULL;
}

static struct log *log_of(const struct exchange *exchange)
{
    return exchange->hub.worker->loop.log;
}

static usec idle_timeout(const struct exchange *exchange)
{
    return usec_min(rule_idle_timeout(exchange->rule, DEFAULT_IDLE_TIMEOUT),
                    exchange->is_draining ? DRAIN_IDLE_TIMEOUT : FOREVER);
}

/* Ends the flows that have been quiet that long, and returns when the next will have been. */
static usec end_quiet_flows(struct exchange *exchange, usec limit, const char *reason)
{
    const usec now = clock_now();
    usec due = FOREVER;

    for (enum flow_age age = 0; age < FLOW_AGES; age++) {
        struct flow_entry *entry;

        while ((entry = flow_table_quietest(&exchange->hub.table, age)) != NULL &&
               now - entry->last_traffic >= limit) {
            if (exchange->is_draining && limit > 0 && flow_of(entry)->awaits_reply)
                flow_table_touch(&exchange->hub.table, entry, now);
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
    struct exchange *exchange = OWNER(timer, struct exchange, expiry);

    timer_start(timer, end_quiet_flows(exchange, idle_timeout(exchange),
                                       exchange->is_draining ? "shutdown" : "idle timeout"));
}

static bool permits(struct exchange *exchange, const struct datagram_route *route)
{
    if (access_permits(&exchange->rule->options.access, &route->peer.ip))
        return true;
    ledger_deny(exchange->hub.ledger, log_of(exchange), &route->peer.ip);
    return false;
}

/* Answering itself, or one of the classic small services, would never end. */
static bool may_echo(const struct exchange *exchange, const struct datagram_route *route)
{
    const struct listener *listener = exchange->listener;
    const union ip *peer = &route->peer.ip;
    struct endpoint own;

    if (!ip_is_set(peer))
        return !endpoint_from_path(&own, listener->address.host) ||
               !endpoint_equal(&own, &route->peer);
    return ip_port(peer) >= FIRST_UNPRIVILEGED_PORT &&
           (ip_port(peer) != listener->address.port ||
            !ip_same_host(peer, ip_is_set(&route->local) ? &route->local : &listener->first));
}

static void echo(struct exchange *exchange, size_t socket, struct datagram *list)
{
    const struct datagram_route *judged = NULL;
    bool is_permitted = false;
    bool is_safe = false;

    for (struct datagram **link = &list; *link != NULL;) {
        if ((*link)->route != judged) {
            judged = (*link)->route;
            is_permitted = permits(exchange, judged);
            is_safe = may_echo(exchange, judged);
        }
        flow_hub_count(&exchange->hub, COUNTER_DROPPED, is_permitted && !is_safe);
        if (is_permitted && is_safe)
            link = &(*link)->next;
        else
            *link = (*link)->next;
    }
    flow_hub_reply(&exchange->hub, exchange->rule, socket, list);
}

static bool make_room(struct exchange *exchange, usec now)
{
    const int64_t chosen = exchange->rule->options.max_conns;
    const struct ledger *ledger = exchange->hub.ledger;

    if (ledger->clients < (chosen != UNSET ? chosen : DEFAULT_MAX_FLOWS) &&
        ledger->budget->spare > 0)
        return true;
    for (enum flow_age age = 0; age < FLOW_AGES; age++) {
        struct flow_entry *entry = flow_table_quietest(&exchange->hub.table, age);

        if (entry != NULL && now - entry->last_traffic >= displaceable_after[age]) {
            flow_end(flow_of(entry), "gave way to a new client");
            return true;
        }
    }
    log_limited(log_of(exchange), &exchange->hub.ledger->errors,
                "%s: dropping the datagrams of new clients, with %ld flows open (see --max-conns)",
                address_name(&exchange->listener->address).text, (long)ledger->clients);
    return false;
}

/* NULL, with the datagram counted, if the client gets no flow. */
static struct flow *find_flow(struct exchange *exchange, size_t socket,
                              const struct datagram_route *route, usec now)
{
    struct flow *flow = flow_of(flow_table_find(&exchange->hub.table, route));

    if (flow != NULL) {
        if (flow->batch == NULL)
            flow->entry.age = FLOW_ESTABLISHED;
        flow_table_touch(&exchange->hub.table, &flow->entry, now);
        return flow;
    }
    if (!permits(exchange, route))
        return NULL;
    if (!exchange->is_draining && make_room(exchange, now))
        flow = flow_open(&exchange->hub, exchange->rule, route, socket);
    flow_hub_count(&exchange->hub, COUNTER_DROPPED, flow == NULL);
    if (flow != NULL && !timer_is_running(&exchange->expiry))
        timer_start(&exchange->expiry, idle_timeout(exchange));
    return flow;
}

/* Sorts the batch by client, so that each flow sends its part in one call. */
static void relay(struct exchange *exchange, size_t socket, struct datagram *list)
{
    const usec now = clock_now();
    struct flow *first = NULL;
    struct flow **tail = &first;
    struct flow *flow = NULL;

    for (struct datagram *one = list, *next; one != NULL; one = next) {
        next = one->next;
        if (flow == NULL || !datagram_route_equal(&flow->entry.route, one->route))
            flow = find_flow(exchange, socket, one->route, now);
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
    struct exchange *exchange = data;
    struct flow_hub *hub = &exchange->hub;
    size_t socket = 0;

    while (hub->sockets[socket].fd != fd)
        socket++;
    const struct datagram_arrival arrival =
        datagram_receive(&hub->worker->loop, &hub->sockets[socket], SIZE_MAX);
    flow_hub_count(hub, COUNTER_BYTES_IN, arrival.bytes);
    flow_hub_count(hub, COUNTER_DROPPED, arrival.dropped);
    for (const struct datagram *one = arrival.first; exchange->rule->options.hexdump && one != NULL;
         one = one->next)
        hexdump_write(log_of(exchange), ip_host_and_port(&one->route->peer.ip).text,
                      HEXDUMP_RECEIVED, 0, (struct bytes){one->data, one->size});
    if (exchange->rule->mode == MODE_ECHO)
        echo(exchange, socket, arrival.first);
    else
        relay(exchange, socket, arrival.first);
}

struct exchange *exchange_new(struct worker *worker, const struct listener *listener,
                              struct ledger *ledger)
{
    struct exchange *exchange = malloc(sizeof *exchange);

    if (exchange == NULL)
        return NULL;
    *exchange =
        (struct exchange){.hub = {.worker = worker, .ledger = ledger}, .listener = listener};
    flow_table_init(&exchange->hub.table);
    timer_init(&exchange->expiry, worker->loop.ae, expire);
    for (size_t i = 0; i < listener->count; i++)
        exchange->hub.sockets[i] = datagram_prepare(listener->fds[i], true);
    if (listener_watch(listener, &worker->loop, AE_READABLE, on_datagrams, exchange))
        return exchange;
    exchange_free(exchange);
    return NULL;
}

void exchange_set_rule(struct exchange *exchange, struct rule *rule)
{
    exchange->rule = rule;
    expire(&exchange->expiry);
}

void exchange_drain(struct exchange *exchange)
{
    exchange->is_draining = true;
    expire(&exchange->expiry);
}

void exchange_free(struct exchange *exchange)
{
    if (exchange == NULL)
        return;
    end_quiet_flows(exchange, 0, "shutdown");
    timer_stop(&exchange->expiry);
    listener_watch(exchange->listener, &exchange->hub.worker->loop, AE_NONE, NULL, NULL);
    flow_table_destroy(&exchange->hub.table);
    free(exchange);
}
