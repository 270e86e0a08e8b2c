/* UDP round trips. The load never asks for UDP_GRO, so every contender pays for delivering each
 * datagram by itself. */
#include "net.h"
#include "workloads.h"

#include <errno.h>
#include <netinet/udp.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>

enum { BATCH = 128, MAX_RUN = 48, MAX_SIZE = 1300, BUFFER = 4 << 20, OPEN_TRIES = 200 };

/* After this much silence, whatever is in flight counts as lost. */
static const double loss_seconds = 0.1;

struct datagrams {
    struct load *load;
    struct watch backend;
    struct flow *flows;
    size_t count, active, window, size;
    bool segment, one_way;
    size_t next; /* the flow whose turn it is, when only some are active */
    uint64_t in_flight, answered;
};

struct flow {
    struct datagrams *all;
    struct watch watch;
    size_t in_flight;
};

/* Returns how many arrived, and their senders. Only their sizes are read. */
static size_t receive_batch(const struct datagrams *all, int fd, struct sockaddr_in *senders,
                            size_t limit)
{
    struct mmsghdr messages[BATCH];
    for (size_t i = 0; i < limit; i++)
        messages[i].msg_hdr = (struct msghdr){.msg_name = senders ? &senders[i] : NULL,
                                              .msg_namelen = sizeof *senders};
    int count = recvmmsg(fd, messages, limit, MSG_TRUNC, NULL);
    if (count < 0 && (errno == EAGAIN || errno == ECONNREFUSED))
        return 0;
    for (long i = 0; i < must(count, "recvmmsg"); i++)
        if (messages[i].msg_len != all->size)
            fail("a datagram of %zu bytes arrived with %u", all->size, messages[i].msg_len);
    return count;
}

static bool same_receiver(const struct sockaddr_in *receivers, size_t a, size_t b)
{
    return !receivers || receivers[a].sin_port == receivers[b].sin_port;
}

/* Sends `count` datagrams, to `receivers` or, if that is NULL, to the socket's peer. */
static void send_batch(const struct datagrams *all, int fd, struct sockaddr_in *receivers,
                       size_t count)
{
    static char payload[MAX_RUN * MAX_SIZE];
    struct mmsghdr messages[BATCH];
    struct iovec runs[BATCH];
    size_t used = 0;
    for (size_t i = 0, length; i < count; i += length, used++) {
        length = 1;
        while (all->segment && length < MAX_RUN && i + length < count &&
               same_receiver(receivers, i, i + length))
            length++;
        runs[used] = (struct iovec){payload, length * all->size};
        messages[used].msg_hdr = (struct msghdr){.msg_name = receivers ? &receivers[i] : NULL,
                                                 .msg_namelen = sizeof *receivers,
                                                 .msg_iov = &runs[used],
                                                 .msg_iovlen = 1};
    }
    if (used && sendmmsg(fd, messages, used, 0) < 0 && errno != ECONNREFUSED)
        must(-1, "sendmmsg");
}

static void count_answers(struct flow *flow, size_t count);

static void backend_ready(void *owner, uint32_t events)
{
    (void)events;
    struct datagrams *all = owner;
    struct sockaddr_in senders[BATCH];
    size_t count = receive_batch(all, all->backend.fd, senders, BATCH);
    if (all->one_way)
        count_answers(all->flows, count);
    else
        send_batch(all, all->backend.fd, senders, count);
}

static void ask(struct flow *flow, size_t count)
{
    send_batch(flow->all, flow->watch.fd, NULL, count);
    flow->in_flight += count;
    flow->all->in_flight += count;
}

static struct flow *next_flow(struct datagrams *all)
{
    all->next = all->next + 1 < all->count ? all->next + 1 : 0;
    return &all->flows[all->next];
}

static void count_answers(struct flow *flow, size_t count)
{
    struct datagrams *all = flow->all;
    if (count > flow->in_flight) /* late, and already counted as lost */
        count = flow->in_flight;
    flow->in_flight -= count;
    all->in_flight -= count;
    all->answered += count;
    if (!load_time_is_up(all->load))
        ask(all->active < all->count ? next_flow(all) : flow, count);
}

static void flow_ready(void *owner, uint32_t events)
{
    (void)events;
    struct flow *flow = owner;
    count_answers(flow, receive_batch(flow->all, flow->watch.fd, NULL, flow->all->window));
}

static void configure(const struct datagrams *all, struct watch *watch)
{
    net_set_option(watch->fd, SOL_SOCKET, SO_RCVBUF, BUFFER);
    if (all->segment)
        net_set_option(watch->fd, SOL_UDP, UDP_SEGMENT, all->size);
    load_watch(all->load, watch, EPOLLIN);
}

/* One flow at a time and with retries: a forking contender is deaf while it starts a child. */
static void open_flow(struct datagrams *all, struct flow *flow, const struct address *relay)
{
    *flow = (struct flow){all, {net_connect(relay, SOCK_DGRAM), 0, flow_ready, flow}, 0};
    configure(all, &flow->watch);
    struct pollfd sockets[] = {{all->backend.fd, POLLIN, 0}, {flow->watch.fd, POLLIN, 0}};
    for (int try = 0; try < OPEN_TRIES; try++) {
        send_batch(all, flow->watch.fd, NULL, 1);
        while (poll(sockets, 2, 10) > 0) {
            if (!all->one_way)
                backend_ready(all, EPOLLIN);
            if (receive_batch(all, all->one_way ? all->backend.fd : flow->watch.fd, NULL, 1))
                return;
        }
    }
    fail("stalled: a new flow got no reply");
}

/* Fills the windows and runs until the time is up or all in flight is lost. Returns the loss. */
static uint64_t run_until_silent(struct datagrams *all)
{
    for (size_t i = 0; i < all->active; i++)
        ask(next_flow(all), all->window);
    double asked_at = all->load->now;
    while (all->in_flight)
        if (load_poll(all->load) > loss_seconds && all->load->now > asked_at + loss_seconds)
            break;
    uint64_t lost = all->in_flight;
    all->in_flight = 0;
    for (size_t i = 0; i < all->count; i++)
        all->flows[i].in_flight = 0;
    return lost;
}

void datagrams_run(struct load *load)
{
    struct address relay = net_address(load, "relay"), backend = net_address(load, "backend");
    struct datagrams all = {
        .load = load,
        .backend = {net_listen(&backend, SOCK_DGRAM), 0, backend_ready, &all},
        .count = option_number(load, "flows"),
        .active = option_number(load, "active"),
        .window = option_number(load, "window"),
        .size = option_number(load, "size"),
        .segment = option_number(load, "segment"),
        .one_way = option_number(load, "one_way"),
    };
    if (!all.count || all.size > MAX_SIZE || all.window > BATCH)
        fail("need flows, a size up to %d and a window up to %d", MAX_SIZE, BATCH);
    if (all.one_way && all.count > 1)
        fail("only a single flow can go one way");
    configure(&all, &all.backend);
    all.flows = allocate(all.count, sizeof *all.flows);
    for (size_t i = 0; i < all.count; i++)
        open_flow(&all, &all.flows[i], &relay);
    while (load_next_burst(load)) {
        uint64_t lost = all.answered = 0;
        while (!load_time_is_up(load))
            lost += run_until_silent(&all);
        load_report(load, all.answered, "lost", lost);
    }
    free(all.flows);
}
