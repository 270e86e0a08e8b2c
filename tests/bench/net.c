#include "net.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { AWAIT_MS = 3000 };

struct address net_address(const struct load *load, const char *option)
{
    struct address address = {.length = 0};
    const char *text = option_text(load, option);
    if (!text)
        return address;
    if (text[0] == '/') {
        address.local.sun_family = AF_UNIX;
        snprintf(address.local.sun_path, sizeof address.local.sun_path, "%s", text);
        address.length = sizeof address.local;
        return address;
    }
    char host[INET_ADDRSTRLEN];
    int host_length = strcspn(text, ":");
    snprintf(host, sizeof host, "%.*s", host_length, text);
    if (!text[host_length] || inet_pton(AF_INET, host, &address.ip.sin_addr) != 1)
        fail("%s is neither IPV4:PORT nor a path", text);
    address.ip.sin_family = AF_INET;
    address.ip.sin_port = htons(strtoul(text + host_length + 1, NULL, 10));
    address.length = sizeof address.ip;
    return address;
}

void net_set_option(int fd, int level, int name, int value)
{
    must(setsockopt(fd, level, name, &value, sizeof value), "setsockopt");
}

static int open_socket(const struct address *address, int type)
{
    int fd = must(socket(address->any.sa_family, type | SOCK_NONBLOCK, 0), "socket");
    if (address->any.sa_family == AF_INET && type == SOCK_STREAM)
        net_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    return fd;
}

int net_connect(const struct address *address, int type)
{
    int fd = open_socket(address, type);
    if (connect(fd, &address->any, address->length) < 0 && errno != EINPROGRESS)
        must(-1, "connect");
    return fd;
}

int net_listen(const struct address *address, int type)
{
    int fd = open_socket(address, type);
    net_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    must(bind(fd, &address->any, address->length), "bind");
    if (type == SOCK_STREAM)
        must(listen(fd, SOMAXCONN), "listen");
    return fd;
}

int net_accept(int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
    return fd < 0 && errno == EAGAIN ? -1 : must(fd, "accept");
}

void net_await(int fd, short events, const char *waiting_for)
{
    struct pollfd entry = {.fd = fd, .events = events};
    if (must(poll(&entry, 1, AWAIT_MS), "poll") == 0)
        fail("stalled: %s", waiting_for);
}

struct hello net_hello(const struct load *load)
{
    struct hello hello = {0};
    const char *path = option_text(load, "hello");
    if (!path)
        return hello;
    int fd = must(open(path, O_RDONLY), path);
    hello.size = must(read(fd, hello.bytes, sizeof hello.bytes), path);
    close(fd);
    return hello;
}
