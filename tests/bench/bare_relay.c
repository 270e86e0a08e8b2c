/* The floor for small messages: one read and one write each, with no backpressure, no timers and
 * no counters. What aerelay costs above it is the most that its unused features can cost. */
#include "net.h"
#include "workloads.h"

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MAX_LEGS = 1024 };

struct leg {
    struct watch watch;
    int other;
};

struct relay {
    struct load *load;
    struct address backend;
    struct watch listener;
    struct leg legs[MAX_LEGS];
    size_t used;
};

static void forward(void *owner, uint32_t events)
{
    (void)events;
    struct leg *leg = owner;
    char bytes[16384];
    ssize_t size = recv(leg->watch.fd, bytes, sizeof bytes, 0);
    if (size <= 0 || send(leg->other, bytes, size, 0) != size)
        fail("a connection ended or is full");
}

static void add_leg(struct relay *relay, int fd, int other)
{
    if (relay->used == MAX_LEGS)
        fail("too many connections");
    struct leg *leg = &relay->legs[relay->used++];
    *leg = (struct leg){{fd, 0, forward, leg}, other};
    load_watch(relay->load, &leg->watch, EPOLLIN);
}

static void join(void *owner, uint32_t events)
{
    (void)events;
    struct relay *relay = owner;
    int client = must(net_accept(relay->listener.fd), "accept");
    int target = net_connect(&relay->backend, SOCK_STREAM);
    net_await(target, POLLOUT, "no connection");
    add_leg(relay, client, target);
    add_leg(relay, target, client);
}

void bare_relay_run(struct load *load)
{
    struct address address = net_address(load, "relay");
    struct relay relay = {
        .load = load,
        .backend = net_address(load, "backend"),
        .listener = {net_listen(&address, SOCK_STREAM), 0, join, &relay},
    };
    load->spin = false;
    load_watch(load, &relay.listener, EPOLLIN);
    for (;;)
        load_poll(load);
}
