/* The options that sockets get. */
#ifndef NET_SOCKETS_H
#define NET_SOCKETS_H

#include "util/clock.h"
#include "util/ip.h"

/* Numbers are UNSET unless the user gave them. */
struct net_options {
    int family;
    bool numeric;
    bool broadcast;
    const char *source; /* of outgoing connections: a host, or a Unix datagram socket's path */
    int64_t source_port;
    int64_t tos;
    int64_t receive_buffer;
    int64_t send_buffer;
    int64_t unix_mode;
    usec keepalive;
};

/* Sets what must precede bind and connect. False with errno set if the user's choice is refused. */
bool sockets_prepare(int fd, int family, int type, const struct net_options *options);

/* No delay for small writes, and keepalive. A listener hands both down to its clients. */
void sockets_tune_tcp(int fd, const struct net_options *options);

/* For a TCP socket whose packets never leave this host. */
void sockets_tune_loopback(int fd);

#endif
