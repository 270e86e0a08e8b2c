/* Receives and sends datagrams in batches, with as few system calls as the system allows. */
#ifndef IO_DATAGRAM_H
#define IO_DATAGRAM_H

#include <string.h>

#include "io/loop.h"
#include "util/ip.h"

enum {
    DATAGRAM_SIZE_MAX = 65507, /* the most that UDP carries over IPv4 */
    DATAGRAM_BATCH = 64,
};

/* Who sent a datagram and which of our addresses it was sent to: all that a reply needs. */
struct datagram_route {
    struct socket_address peer;
    union ip local; /* without port; not set where the socket has only one address */
};

struct datagram {
    struct datagram *next;
    const struct datagram_route *route; /* to send: NULL on a socket that has a destination */
    const char *data;
    size_t size;
};

struct datagram_socket {
    int fd;
    bool is_unix;
    bool sends_runs; /* the kernel cuts a run of datagrams out of one message */
    bool queues_errors;
    union ip destination; /* set if it has one without being connected to it */
    uint32_t overflows;   /* the kernel's count, as last seen */
};

struct datagram_arrival {
    struct datagram *first; /* in order; valid until the loop's next datagram_receive */
    size_t bytes;
    size_t dropped; /* too large, or lost earlier to a full receive queue */
    int error;      /* 0 also when nothing was waiting */
};

struct datagram_outcome {
    struct datagram *rest; /* those that wait for the socket to be writable */
    size_t bytes;
    size_t dropped;
    int error; /* why the last one was dropped */
};

/* Sets the socket's options. With `coalesce`, the kernel may hand over runs of datagrams in one
 * piece, and a receive can then give more than its limit. */
struct datagram_socket datagram_prepare(int fd, bool coalesce);

/* For a socket with one peer: has it report an unreachable host too, and not only a closed port. */
void datagram_ask_for_errors(struct datagram_socket *socket);

/* Whether the error says that the peer takes no datagrams. */
bool datagram_is_refusal(int error);

/* Takes up to `limit` datagrams, at most DATAGRAM_BATCH. */
struct datagram_arrival datagram_receive(struct loop *loop, struct datagram_socket *socket,
                                         size_t limit);

/* Sends a list in order. A datagram that fails does not hold up the ones behind it. */
struct datagram_outcome datagram_send(const struct datagram_socket *socket, struct datagram *first);

/* The address that a datagram with this route was sent to, which came in on the socket fd. */
static inline union ip datagram_route_destination(const struct datagram_route *route, int fd)
{
    const union ip bound = ip_of_socket(fd);
    union ip destination = ip_is_set(&route->local) ? route->local : bound;

    ip_set_port(&destination, ip_port(&bound));
    return destination;
}

/* How much of a stream's bytes the next datagram takes. */
static inline size_t datagram_cut(struct bytes input, bool one_per_line)
{
    const size_t size = size_min(input.size, DATAGRAM_SIZE_MAX);
    const char *newline = one_per_line ? memchr(input.data, '\n', size) : NULL;

    return newline != NULL ? (size_t)(newline - input.data) + 1 : size;
}

bool datagram_route_equal(const struct datagram_route *a, const struct datagram_route *b);

#endif
