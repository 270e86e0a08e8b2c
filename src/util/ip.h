/* Socket addresses. */
#ifndef UTIL_IP_H
#define UTIL_IP_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "util/text.h"

/* An IPv4 or IPv6 address and port. Any other family stands for "no IP address". */
union ip {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* An IP or Unix address, as the socket calls take and give it. */
struct socket_address {
    union {
        union ip ip;
        struct sockaddr_un local;
    };
    socklen_t size;
};

enum { IP_LIST_MAX = 16 };

struct ip_list {
    size_t count;
    union ip items[IP_LIST_MAX];
};

struct ip_name {
    char text[sizeof(struct sockaddr_un) + 8];
};

static inline bool ip_is_set(const union ip *ip)
{
    return ip->any.sa_family == AF_INET || ip->any.sa_family == AF_INET6;
}

/* Parses an address in standard notation, with port 0. */
bool ip_parse(union ip *ip, const char *host);
union ip ip_make(int family, const void *raw, uint16_t port);

/* The 4 or 16 bytes of the address, in network order. */
struct bytes ip_raw(const union ip *ip);
uint16_t ip_port(const union ip *ip);
void ip_set_port(union ip *ip, uint16_t port);

/* The IPv4 address behind ::ffff:a.b.c.d; any other address unchanged. */
union ip ip_unmapped(const union ip *ip);
bool ip_same_host(const union ip *a, const union ip *b);
bool ip_equal(const union ip *a, const union ip *b);

bool ip_is_wildcard(const union ip *ip);

/* The wildcard counts too: connecting to it reaches this host. */
bool ip_is_loopback(const union ip *ip);

/* A socket's own address, and its peer's; not set if there is none. */
union ip ip_of_socket(int fd);
union ip ip_of_peer(int fd);

struct ip_name ip_host(const union ip *ip);          /* "::1" */
struct ip_name ip_host_and_port(const union ip *ip); /* "[::1]:80", or "unix" when not set */

struct socket_address socket_address_from_ip(const union ip *ip);

/* A leading @ names an abstract socket. False if the path is too long. */
bool socket_address_from_path(struct socket_address *endpoint, const char *path);
bool socket_address_equal(const struct socket_address *a, const struct socket_address *b);

#endif
