/* Non-blocking sockets with TCP_NODELAY. Every failure is fatal. */
#ifndef BENCH_NET_H
#define BENCH_NET_H

#include "load.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in ip;
        struct sockaddr_un local;
    };
    socklen_t length; /* 0 if the option was not given */
};

struct address net_address(const struct load *load, const char *option);
void net_set_option(int fd, int level, int name, int value);
/* `type` is SOCK_STREAM or SOCK_DGRAM. A stream's connect may still be in progress. */
int net_connect(const struct address *address, int type);
int net_listen(const struct address *address, int type);
/* -1 if nobody is waiting. */
int net_accept(int listener);
/* Blocks until `fd` has one of poll's `events`, or fails with "stalled: `waiting_for`". */
void net_await(int fd, short events, const char *waiting_for);

/* The bytes of the file that the option `hello` names, which each client sends first. Without the
 * option, `size` is 0. */
struct hello {
    size_t size;
    char bytes[4096];
};

struct hello net_hello(const struct load *load);

#endif
