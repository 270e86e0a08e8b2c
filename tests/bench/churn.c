/* Short connections: one request, one reply, and the server closes. */
#include "end.h"
#include "net.h"
#include "workloads.h"

#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MAX_MESSAGE = 4096 };

struct churn {
    struct load *load;
    struct address relay;
    struct watch listener;
    size_t size, open;
    uint64_t completed;
    struct hello hello;
};

struct client {
    struct churn *churn;
    struct end end;
};

static void client_ready(void *owner, uint32_t events);

static void start_client(struct churn *churn, struct client *client)
{
    struct watch watch = {net_connect(&churn->relay, SOCK_STREAM), 0, client_ready, client};
    *client = (struct client){churn, {.watch = watch, .owed = churn->size}};
    client->end.message = churn->hello.size ? churn->hello.bytes : NULL;
    churn->open++;
    end_send(churn->load, &client->end);
}

static void client_ready(void *owner, uint32_t events)
{
    struct client *client = owner;
    struct churn *churn = client->churn;
    if (end_serve(churn->load, &client->end, events))
        return;
    if (client->end.received != churn->size)
        fail("a reply had %zu bytes of %zu", (size_t)client->end.received, churn->size);
    load_close(&client->end.watch);
    churn->open--;
    churn->completed++;
    if (!load_time_is_up(churn->load))
        start_client(churn, client);
}

/* TCP_DEFER_ACCEPT has held the connection back until its request came, so it needs no place in
 * the loop. MSG_MORE lets the reply and the FIN share a segment. */
static void answer(void *owner, uint32_t events)
{
    (void)events;
    struct churn *churn = owner;
    char message[MAX_MESSAGE];
    int fd = must(net_accept(churn->listener.fd), "accept");
    size_t size = must(recv(fd, message, sizeof message, 0), "request");
    if (size != churn->size)
        fail("a request had %zu bytes of %zu", size, churn->size);
    must(send(fd, message, size, MSG_MORE), "reply");
    close(fd);
}

void churn_run(struct load *load)
{
    struct churn churn = {load, net_address(load, "relay"), .size = option_number(load, "size")};
    churn.hello = net_hello(load);
    if (churn.hello.size)
        churn.size = churn.hello.size;
    struct address backend = net_address(load, "backend");
    if (backend.length) {
        churn.listener = (struct watch){net_listen(&backend, SOCK_STREAM), 0, answer, &churn};
        net_set_option(churn.listener.fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, 10);
        load_watch(load, &churn.listener, EPOLLIN);
    }
    size_t count = option_number(load, "count");
    struct client *clients = allocate(count, sizeof *clients);
    while (load_next_burst(load)) {
        churn.completed = 0;
        for (size_t i = 0; i < count; i++)
            start_client(&churn, &clients[i]);
        while (churn.open)
            load_turn(load, "no reply, or no EOF after it");
        load_report(load, churn.completed, NULL, 0);
    }
    free(clients);
}
