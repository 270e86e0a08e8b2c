#include "io/datagram.h"

#include "io/datagram_system.h"
#include "util/fd.h"

enum { SEGMENTS_MAX = 64, VECTORS_MAX = 512 };

/* The messages of one system call. Each is a datagram, or a run of them for the kernel to cut. */
struct send_batch {
    struct socket_address destination; /* of size 0 unless the socket needs it */
    unsigned count;
    size_t vectors_used;
    struct datagram *starts[DATAGRAM_BATCH + 1]; /* of each message, and of what follows */
    datagram_message messages[DATAGRAM_BATCH];
    struct datagram_control controls[DATAGRAM_BATCH];
    struct iovec vectors[VECTORS_MAX];
};

/* The socket calls take as writable what they only read. */
static void *for_kernel(const void *data)
{
    const union {
        const void *given;
        void *passed;
    } pointer = {.given = data};

    return pointer.passed;
}

/* A run is of one size and route; only its last may be shorter, and none may be empty. */
static bool extends_run(const struct datagram *first, const struct datagram *last, size_t bytes)
{
    const struct datagram *next = last->next;

    return next != NULL && last->size == first->size && next->size <= first->size &&
           next->size > 0 && bytes + next->size <= DATAGRAM_SIZE_MAX &&
           datagram_route_equal(first->route, next->route);
}

/* Datagrams that arrived as a run lie back to back, and are copied faster as one piece. */
static void add_vector(struct send_batch *send_batch, struct msghdr *message,
                       const struct datagram *datagram)
{
    struct iovec *vector = &send_batch->vectors[send_batch->vectors_used];

    if (message->msg_iovlen > 0 &&
        (char *)vector[-1].iov_base + vector[-1].iov_len == datagram->data) {
        vector[-1].iov_len += datagram->size;
        return;
    }
    *vector = (struct iovec){for_kernel(datagram->data), datagram->size};
    send_batch->vectors_used++;
    message->msg_iovlen++;
}

static void address_message(struct msghdr *message, const struct datagram_route *route)
{
    message->msg_name = for_kernel(&route->peer.local);
    message->msg_namelen = route->peer.size;
    datagram_system_set_source(message, &route->local);
}

/* Returns the datagram after those that went into the message. */
static struct datagram *add_message(struct send_batch *send_batch, struct datagram *first,
                                    size_t run_max)
{
    struct msghdr *message = &send_batch->messages[send_batch->count].msg_hdr;
    struct datagram *last = first;
    size_t bytes = first->size;

    *message = (struct msghdr){.msg_iov = &send_batch->vectors[send_batch->vectors_used],
                               .msg_control = &send_batch->controls[send_batch->count]};
    if (send_batch->destination.size > 0) {
        message->msg_name = &send_batch->destination.ip;
        message->msg_namelen = send_batch->destination.size;
    }
    add_vector(send_batch, message, first);
    for (size_t count = 1; count < run_max && extends_run(first, last, bytes); count++) {
        last = last->next;
        bytes += last->size;
        add_vector(send_batch, message, last);
    }
    if (first->route != NULL)
        address_message(message, first->route);
    if (last != first)
        datagram_system_set_segment_size(message, first->size);
    if (message->msg_controllen == 0)
        message->msg_control = NULL;
    send_batch->starts[send_batch->count++] = first;
    return last->next;
}

static void pack(struct send_batch *send_batch, struct datagram *next, size_t run_max)
{
    send_batch->count = 0;
    send_batch->vectors_used = 0;
    while (next != NULL && send_batch->count < DATAGRAM_BATCH &&
           send_batch->vectors_used + run_max <= VECTORS_MAX)
        next = add_message(send_batch, next, run_max);
    send_batch->starts[send_batch->count] = next;
}

/* A refusal belongs to an earlier datagram, and the one that was told of it has yet to be sent. */
static void note_failure(struct datagram_outcome *outcome, int error, struct datagram **retried)
{
    outcome->error = error;
    outcome->dropped++;
    if (datagram_is_refusal(error) && *retried != outcome->rest)
        *retried = outcome->rest;
    else
        outcome->rest = outcome->rest->next;
}

struct datagram_outcome datagram_send(const struct datagram_socket *socket, struct datagram *first)
{
    struct datagram_outcome outcome = {.rest = first};
    size_t run_max = socket->sends_runs ? SEGMENTS_MAX : 1;
    struct datagram *retried = NULL;
    struct send_batch send_batch;

    send_batch.destination.size = 0;
    if (ip_is_set(&socket->destination))
        send_batch.destination = socket_address_from_ip(&socket->destination);
    while (outcome.rest != NULL) {
        if (socket->is_unix || outcome.rest->route != NULL)
            retried = outcome.rest;
        pack(&send_batch, outcome.rest, run_max);
        const ssize_t sent =
            datagram_system_send(socket->fd, send_batch.messages, send_batch.count);
        for (ssize_t i = 0; i < sent; i++)
            outcome.bytes += (size_t)send_batch.messages[i].msg_len;
        if (sent > 0)
            outcome.rest = send_batch.starts[sent];
        else if (fd_would_block(errno))
            break;
        else if (!datagram_is_refusal(errno) && send_batch.starts[1] != outcome.rest->next)
            run_max = 1; /* the path or the device takes no runs of this size */
        else
            note_failure(&outcome, errno, &retried);
    }
    return outcome;
}
