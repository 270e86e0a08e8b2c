/* The far sides of a client that copies between its stdio and a socket. */
#include "end.h"
#include "net.h"
#include "tls_sink.h"
#include "workloads.h"

#include <poll.h>
#include <sys/epoll.h>

/* The socket's or the pipe's far end: a source of `size` bytes, or else a sink for as many. */
struct side {
    struct load *load;
    struct end end;
    struct tls_sink *tls;
    uint64_t size;
    bool is_source;
};

static void side_ready(void *owner, uint32_t events)
{
    (void)events;
    struct side *side = owner;
    struct end *end = &side->end;
    if (side->is_source) {
        end_send(side->load, end);
        if (!end->owed)
            load_close(&end->watch);
        return;
    }
    if (side->tls ? tls_sink_receive(side->tls, end, side->size) : end_receive(side->load, end))
        return;
    if (end->received != side->size)
        fail("%zu bytes of %zu arrived", (size_t)end->received, (size_t)side->size);
    load_close(&end->watch);
}

static void start_side(struct side *side, int fd, bool is_source)
{
    side->is_source = is_source;
    side->end.watch = (struct watch){fd, 0, side_ready, side};
    side->end.owed = is_source ? side->size : 0;
    load_watch(side->load, &side->end.watch, is_source ? EPOLLOUT : EPOLLIN);
}

void transfer_run(struct load *load)
{
    struct address backend = net_address(load, "backend");
    int listener = net_listen(&backend, SOCK_STREAM);
    bool download = option_number(load, "download");
    struct side socket = {.load = load, .size = option_number(load, "size")};
    struct side pipe = {.load = load, .size = socket.size, .end.is_pipe = true};
    struct tls_sink tls;
    if (option_text(load, "pem")) {
        tls_sink_init(&tls, option_text(load, "pem"));
        socket.tls = &tls;
    }
    if (!load_next_burst(load))
        return;

    net_await(listener, POLLIN, "the client never connected");
    int fd = must(net_accept(listener), "accept");
    if (socket.tls)
        tls_sink_accept(socket.tls, fd);
    start_side(&socket, fd, download);
    if (option_text(load, "pipe"))
        start_side(&pipe, (int)option_number(load, "pipe"), !download);
    while (socket.end.watch.events || pipe.end.watch.events)
        load_turn(load, "the transfer never ended");
    load_report(load, socket.size, NULL, 0);
}
