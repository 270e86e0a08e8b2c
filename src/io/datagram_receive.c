#include "io/datagram.h"

#include <stdlib.h>

#include "io/datagram_system.h"
#include "util/fd.h"

enum {
    /* Not a power of two, or the starts of all slots would compete for the same cache lines. */
    SLOT_SIZE = 65536 + 1216,
    RUN_MAX = 128, /* datagrams that the kernel joins into one message */
};

/* Only the pages that traffic touches ever become resident. */
struct datagram_batch {
    size_t stale; /* messages that a receive has written to, and that need setting up again */
    datagram_message messages[DATAGRAM_BATCH];
    struct iovec vectors[DATAGRAM_BATCH];
    struct datagram_route routes[DATAGRAM_BATCH];
    struct datagram_control controls[DATAGRAM_BATCH];
    struct datagram datagrams[DATAGRAM_BATCH * RUN_MAX];
    char slots[DATAGRAM_BATCH][SLOT_SIZE];
};

/* The list that a receive is building. */
struct collector {
    struct datagram_arrival arrival;
    struct datagram **tail;
    struct datagram *next_free;
};

struct datagram_socket datagram_prepare(int fd, bool coalesce)
{
    const union ip bound = ip_of_socket(fd);

    if (ip_is_set(&bound))
        datagram_system_prepare(fd, &bound, coalesce);
    return (struct datagram_socket){
        .fd = fd,
        .is_unix = !ip_is_set(&bound),
        /* A Unix socket would silently deliver a run as one datagram. */
        .sends_runs = ip_is_set(&bound) && datagram_system_segments(fd)};
}

void datagram_ask_for_errors(struct datagram_socket *socket)
{
    socket->queues_errors = !socket->is_unix && datagram_system_queue_errors(socket->fd);
}

bool datagram_is_refusal(int error)
{
    return error == ECONNREFUSED || error == ENOTCONN || error == EHOSTUNREACH ||
           error == EHOSTDOWN || error == ENETUNREACH || error == EACCES;
}

/* The cause of a receive that gave nothing, or 0. */
static int take_error(const struct datagram_socket *socket)
{
    const int error = fd_would_block(errno) ? 0 : errno;
    const int refusal = socket->queues_errors ? datagram_system_take_errors(socket->fd) : 0;

    return error != 0 ? error : refusal;
}

static struct datagram_batch *prepare_batch(struct loop *loop)
{
    struct datagram_batch *batch = loop->batch;

    if (batch == NULL) {
        batch = loop->batch = malloc(sizeof *batch);
        if (batch == NULL)
            return NULL;
        batch->stale = DATAGRAM_BATCH;
    }
    for (size_t i = 0; i < batch->stale; i++) {
        batch->vectors[i] = (struct iovec){batch->slots[i], SLOT_SIZE};
        batch->messages[i].msg_hdr = (struct msghdr){.msg_name = &batch->routes[i].peer.local,
                                                     .msg_namelen = sizeof(struct sockaddr_un),
                                                     .msg_iov = &batch->vectors[i],
                                                     .msg_iovlen = 1,
                                                     .msg_control = &batch->controls[i],
                                                     .msg_controllen = sizeof batch->controls[i]};
    }
    batch->stale = 0;
    return batch;
}

static void collect_run(struct collector *collector, struct datagram run, size_t segment_size)
{
    size_t at = 0;

    do {
        struct datagram *datagram = collector->next_free++;

        *datagram = (struct datagram){.route = run.route,
                                      .data = run.data + at,
                                      .size = size_min(segment_size, run.size - at)};
        *collector->tail = datagram;
        collector->tail = &datagram->next;
        at += datagram->size;
    } while (at < run.size);
    collector->arrival.bytes += run.size;
}

static void collect(struct collector *collector, struct datagram_batch *batch, size_t index,
                    struct datagram_socket *socket)
{
    struct msghdr *message = &batch->messages[index].msg_hdr;
    struct datagram_route *route = &batch->routes[index];
    const size_t size = (size_t)batch->messages[index].msg_len;
    struct datagram_details details = {.overflows = socket->overflows};

    datagram_system_read_details(message, &details);
    collector->arrival.dropped += details.overflows - socket->overflows;
    socket->overflows = details.overflows;
    route->local = details.local;
    route->peer.size = message->msg_namelen;
    if (route->peer.size == 0)
        route->peer.ip.any.sa_family = AF_UNSPEC;
    const size_t segment_size = details.segment_size > 0 ? details.segment_size : size;
    if ((message->msg_flags & MSG_TRUNC) != 0 || size > segment_size * RUN_MAX)
        collector->arrival.dropped++;
    else
        collect_run(collector, (struct datagram){NULL, route, batch->slots[index], size},
                    segment_size);
}

struct datagram_arrival datagram_receive(struct loop *loop, struct datagram_socket *socket,
                                         size_t limit)
{
    struct datagram_batch *batch = prepare_batch(loop);

    if (batch == NULL)
        return (struct datagram_arrival){.error = ENOMEM};
    const ssize_t count = datagram_system_receive(socket->fd, batch->messages,
                                                  (unsigned)size_min(limit, DATAGRAM_BATCH));
    if (count < 0)
        return (struct datagram_arrival){.error = take_error(socket)};
    struct collector collector = {.tail = &collector.arrival.first, .next_free = batch->datagrams};
    batch->stale = (size_t)count;
    for (size_t i = 0; i < batch->stale; i++)
        collect(&collector, batch, i, socket);
    return collector.arrival;
}

bool datagram_route_equal(const struct datagram_route *a, const struct datagram_route *b)
{
    if (a == b || a == NULL || b == NULL)
        return a == b;
    return socket_address_equal(&a->peer, &b->peer) && ip_same_host(&a->local, &b->local);
}
