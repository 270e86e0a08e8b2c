/* Workloads on lasting connections. */
#include "end.h"
#include "net.h"
#include "workloads.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_TIMINGS = 1 << 22 };

struct streams {
    struct load *load;
    struct address relay;
    int listener; /* -1 if the contender echoes */
    uint64_t size;
    size_t unsettled; /* links with bytes under way */
    uint64_t round_trips, bulk_bytes;
    struct hello hello;
    float *timings; /* of the first MAX_TIMINGS round trips */
};

/* Both ends of one connection through the contender. */
struct link {
    struct streams *streams;
    struct end client, server;
    bool is_bulk, settled;
    double asked_at;
};

static void serve(struct link *link, struct end *end, uint32_t events)
{
    if (!end_serve(link->streams->load, end, events))
        fail("a connection was closed early");
    if (end->received > link->client.sent)
        fail("more bytes arrived than were sent");
}

static void settle(struct link *link)
{
    link->settled = true;
    link->streams->unsettled--;
}

static void settle_bulk_if_delivered(struct link *link)
{
    const struct end *sink = link->streams->listener < 0 ? &link->client : &link->server;
    if (link->settled || link->client.owed || sink->received < link->client.sent)
        return;
    link->streams->bulk_bytes += sink->received;
    settle(link);
}

static void ask(struct link *link, uint64_t size)
{
    link->asked_at = link->streams->load->now;
    link->client.owed = size;
    end_send(link->streams->load, &link->client);
}

static void finish_round_trip(struct link *link)
{
    struct streams *streams = link->streams;
    if (streams->round_trips < MAX_TIMINGS)
        streams->timings[streams->round_trips] = streams->load->now - link->asked_at;
    streams->round_trips++;
    if (load_time_is_up(streams->load))
        settle(link);
    else
        ask(link, streams->size);
}

static void client_ready(void *owner, uint32_t events)
{
    struct link *link = owner;
    serve(link, &link->client, events);
    if (link->is_bulk)
        settle_bulk_if_delivered(link);
    else if (!link->settled && !link->client.owed && link->client.received == link->client.sent)
        finish_round_trip(link);
}

static void server_ready(void *owner, uint32_t events)
{
    struct link *link = owner;
    struct end *server = &link->server;
    serve(link, server, events);
    if (link->is_bulk) {
        settle_bulk_if_delivered(link);
    } else if (server->received - server->sent - server->owed == link->streams->size) {
        server->owed += link->streams->size;
        end_send(link->streams->load, server);
    }
}

/* Passes the hello, or one byte, through before returning. Links open one at a time, which tells
 * what is accepted belongs to which client, and spares a contender with a short backlog. */
static void open_link(struct streams *streams, struct link *link)
{
    int client = net_connect(&streams->relay, SOCK_STREAM);
    struct hello first = streams->hello;
    ssize_t size = first.size ? first.size : 1;
    net_await(client, POLLOUT, "no connection");
    must(write(client, first.bytes, size), "connect");
    *link = (struct link){.streams = streams, .client.watch = {client, 0, client_ready, link}};

    int sink = client;
    if (streams->listener >= 0) {
        net_await(streams->listener, POLLIN, "a connection was not forwarded");
        sink = must(net_accept(streams->listener), "accept");
        link->server.watch = (struct watch){sink, 0, server_ready, link};
        end_send(streams->load, &link->server);
    }
    net_await(sink, POLLIN, "the first byte never arrived");
    if (read(sink, first.bytes, size) != size)
        fail("a connection was closed before its first byte");
}

static void start_link(struct link *link, uint64_t size)
{
    link->client.sent = link->client.received = link->server.sent = link->server.received = 0;
    link->settled = false;
    link->streams->unsettled++;
    ask(link, size);
}

static void await_settled(struct streams *streams)
{
    while (streams->unsettled)
        load_turn(streams->load, "bytes that were sent never arrived");
}

static struct streams streams_make(struct load *load)
{
    struct address backend = net_address(load, "backend");
    return (struct streams){
        .load = load,
        .relay = net_address(load, "relay"),
        .listener = backend.length ? net_listen(&backend, SOCK_STREAM) : -1,
        .size = option_number(load, "size"),
        .hello = net_hello(load),
        .timings = allocate(MAX_TIMINGS, sizeof(float)),
    };
}

static int compare_timings(const void *left, const void *right)
{
    const float *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static double percentile_99(struct streams *streams)
{
    size_t count = streams->round_trips < MAX_TIMINGS ? streams->round_trips : MAX_TIMINGS;
    qsort(streams->timings, count, sizeof *streams->timings, compare_timings);
    return streams->timings[count * 99 / 100];
}

static void run_burst(struct streams *streams, struct link *links, size_t bulk, size_t count)
{
    struct load *load = streams->load;
    uint64_t pace = option_number(load, "pace");
    uint64_t quota = pace ? (uint64_t)(pace * load->seconds) : UINT64_MAX;
    streams->round_trips = streams->bulk_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        links[i].is_bulk = i < bulk;
        start_link(&links[i], i < bulk ? quota : streams->size);
    }
    while (!pace && !load_time_is_up(load))
        load_turn(load, "nothing moves");
    for (size_t i = 0; !pace && i < bulk; i++) {
        ask(&links[i], 0);
        settle_bulk_if_delivered(&links[i]);
    }
    await_settled(streams);
}

void streams_run(struct load *load)
{
    struct streams streams = streams_make(load);
    size_t bulk = option_number(load, "bulk"), pings = option_number(load, "pings");
    struct link *links = allocate(bulk + pings, sizeof *links);
    for (size_t i = 0; i < bulk + pings; i++)
        open_link(&streams, &links[i]);
    while (load_next_burst(load)) {
        run_burst(&streams, links, bulk, bulk + pings);
        if (bulk && pings)
            load_report(load, streams.round_trips, "p99", percentile_99(&streams));
        else
            load_report(load, pings ? streams.round_trips : streams.bulk_bytes, NULL, 0);
    }
    free(links);
    free(streams.timings);
}

void idle_run(struct load *load)
{
    struct streams streams = streams_make(load);
    size_t count = option_number(load, "count");
    while (load_next_burst(load)) {
        /* Never freed: they stay in the loop, which so notices a contender that drops one. */
        struct link *links = allocate(count, sizeof *links);
        for (size_t i = 0; i < count; i++) {
            open_link(&streams, &links[i]);
            start_link(&links[i], streams.size);
            await_settled(&streams);
        }
        load_report(load, count, NULL, 0);
    }
    free(streams.timings);
}
