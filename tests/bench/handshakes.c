/* Full TLS handshakes from clients so cheap that they leave nearly all of the machine to the
 * server. The proof of a handshake is that the contender dials the back end, which closes at once.
 */
#include "net.h"
#include "tls_wire.h"
#include "workloads.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

struct handshakes {
    struct load *load;
    struct address relay;
    struct watch listener;
    uint64_t started, closed, forwarded;
};

struct client {
    struct handshakes *all;
    struct watch watch;
    bool finished;
    size_t size;
    uint8_t flight[TLS_MAX_FLIGHT];
};

static void client_ready(void *owner, uint32_t events);

static void start_client(struct handshakes *all, struct client *client)
{
    int fd = net_connect(&all->relay, SOCK_STREAM);
    *client = (struct client){.all = all, .watch = {fd, 0, client_ready, client}};
    all->started++;
    net_await(fd, POLLOUT, "no connection");
    must(write(fd, tls_client_hello, TLS_HELLO_RECORD), "ClientHello");
    load_watch(all->load, &client->watch, EPOLLIN);
}

/* After the handshake come only session tickets and close_notify, which its size gives away. */
static bool ends_with_alert(const uint8_t *bytes, size_t size)
{
    enum { BODY = TLS_ALERT + TLS_OVERHEAD, RECORD = TLS_HEADER + BODY };
    return size >= RECORD && tls_body_size(bytes + size - RECORD) == BODY;
}

static void continue_handshake(struct client *client, size_t size)
{
    if (size == 0)
        fail("the server closed during the handshake");
    client->size += size;
    uint8_t record[TLS_FINISHED_RECORD];
    client->finished = tls_finish(client->flight, client->size, record);
    if (client->finished) {
        client->size = 0;
        must(write(client->watch.fd, record, sizeof record), "Finished");
    }
}

static void client_ready(void *owner, uint32_t events)
{
    (void)events;
    struct client *client = owner;
    uint8_t *space = client->flight + client->size;
    size_t size = must(read(client->watch.fd, space, TLS_MAX_FLIGHT - client->size), "handshake");
    if (!client->finished) {
        continue_handshake(client, size);
    } else if (size == 0 || ends_with_alert(space, size)) {
        load_close(&client->watch);
        if (++client->all->closed > client->all->forwarded)
            fail("a client was turned away after its handshake");
        if (!load_time_is_up(client->all->load))
            start_client(client->all, client);
    }
}

static void count_forwarded(void *owner, uint32_t events)
{
    (void)events;
    struct handshakes *all = owner;
    close(must(net_accept(all->listener.fd), "accept"));
    all->forwarded++;
}

void handshakes_run(struct load *load)
{
    struct address backend = net_address(load, "backend");
    struct handshakes all = {
        .load = load,
        .relay = net_address(load, "relay"),
        .listener = {net_listen(&backend, SOCK_STREAM), 0, count_forwarded, &all},
    };
    load_watch(load, &all.listener, EPOLLIN);
    size_t count = option_number(load, "count");
    struct client *clients = allocate(count, sizeof *clients);
    while (load_next_burst(load)) {
        all.started = all.closed = all.forwarded = 0;
        for (size_t i = 0; i < count; i++)
            start_client(&all, &clients[i]);
        while (all.closed < all.started)
            load_turn(load, "a handshake never ended");
        load_report(load, all.closed, NULL, 0);
    }
    free(clients);
}
