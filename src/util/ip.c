#include "util/ip.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

enum { MAPPED_PREFIX = 12 };

union ip ip_make(int family, const void *raw, uint16_t port)
{
    union ip ip;

    memset(&ip, 0, sizeof ip);
    if (family == AF_INET) {
        ip.v4.sin_family = AF_INET;
        memcpy(&ip.v4.sin_addr, raw, sizeof ip.v4.sin_addr);
    } else {
        ip.v6.sin6_family = AF_INET6;
        memcpy(&ip.v6.sin6_addr, raw, sizeof ip.v6.sin6_addr);
    }
    ip_set_port(&ip, port);
    return ip;
}

bool ip_parse(union ip *ip, const char *host)
{
    const int family = strchr(host, ':') != NULL ? AF_INET6 : AF_INET;
    struct in6_addr raw;

    if (inet_pton(family, host, &raw) != 1)
        return false;
    *ip = ip_make(family, &raw, 0);
    return true;
}

struct bytes ip_raw(const union ip *ip)
{
    if (ip->any.sa_family == AF_INET)
        return (struct bytes){(const char *)&ip->v4.sin_addr, sizeof ip->v4.sin_addr};
    return (struct bytes){(const char *)&ip->v6.sin6_addr,
                          ip_is_set(ip) ? sizeof ip->v6.sin6_addr : 0};
}

uint16_t ip_port(const union ip *ip)
{
    if (!ip_is_set(ip))
        return 0;
    return ntohs(ip->any.sa_family == AF_INET ? ip->v4.sin_port : ip->v6.sin6_port);
}

void ip_set_port(union ip *ip, uint16_t port)
{
    if (ip->any.sa_family == AF_INET)
        ip->v4.sin_port = htons(port);
    else
        ip->v6.sin6_port = htons(port);
}

union ip ip_unmapped(const union ip *ip)
{
    if (ip->any.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&ip->v6.sin6_addr))
        return *ip;
    return ip_make(AF_INET, ip->v6.sin6_addr.s6_addr + MAPPED_PREFIX, ip_port(ip));
}

bool ip_same_host(const union ip *a, const union ip *b)
{
    const struct bytes raw = ip_raw(a);

    if (a->any.sa_family != b->any.sa_family)
        return false;
    if (a->any.sa_family == AF_INET6 && a->v6.sin6_scope_id != b->v6.sin6_scope_id)
        return false;
    return memcmp(raw.data, ip_raw(b).data, raw.size) == 0;
}

bool ip_equal(const union ip *a, const union ip *b)
{
    return ip_port(a) == ip_port(b) && ip_same_host(a, b);
}

bool ip_is_wildcard(const union ip *ip)
{
    return ip_is_set(ip) && memcmp(ip_raw(ip).data, &in6addr_any, ip_raw(ip).size) == 0;
}

bool ip_is_loopback(const union ip *ip)
{
    const union ip plain = ip_unmapped(ip);

    if (ip_is_wildcard(&plain))
        return true;
    if (plain.any.sa_family == AF_INET)
        return ntohl(plain.v4.sin_addr.s_addr) >> 24 == 127;
    return plain.any.sa_family == AF_INET6 && IN6_IS_ADDR_LOOPBACK(&plain.v6.sin6_addr);
}

union ip ip_of_socket(int fd)
{
    union ip ip = {.v6 = {0}};

    getsockname(fd, &ip.any, &(socklen_t){sizeof ip});
    return ip;
}

union ip ip_of_peer(int fd)
{
    union ip ip = {.v6 = {0}};

    getpeername(fd, &ip.any, &(socklen_t){sizeof ip});
    return ip;
}

struct ip_name ip_host(const union ip *ip)
{
    struct ip_name name = {"unix"};

    if (ip_is_set(ip))
        inet_ntop(ip->any.sa_family, ip_raw(ip).data, name.text, sizeof name.text);
    return name;
}

struct ip_name ip_host_and_port(const union ip *ip)
{
    const bool v6 = ip->any.sa_family == AF_INET6;
    struct ip_name name;
    struct text text = text_on(name.text, sizeof name.text);

    text_add(&text, "%s%s%s", v6 ? "[" : "", ip_host(ip).text, v6 ? "]" : "");
    if (ip_is_set(ip))
        text_add(&text, ":%u", ip_port(ip));
    return name;
}

struct socket_address socket_address_from_ip(const union ip *ip)
{
    return (struct socket_address){
        .ip = *ip, .size = ip->any.sa_family == AF_INET ? sizeof ip->v4 : sizeof ip->v6};
}

bool socket_address_from_path(struct socket_address *endpoint, const char *path)
{
    const bool abstract = path[0] == '@';
    /* An abstract name is exactly its bytes; a terminator would become part of it. */
    const size_t length = strlen(path) + (abstract ? 0 : 1);

    memset(endpoint, 0, sizeof *endpoint);
    if (length > sizeof endpoint->local.sun_path)
        return false;
    endpoint->local.sun_family = AF_UNIX;
    memcpy(endpoint->local.sun_path, path, length);
    if (abstract)
        endpoint->local.sun_path[0] = '\0';
    endpoint->size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
    return true;
}

bool socket_address_equal(const struct socket_address *a, const struct socket_address *b)
{
    if (a->size != b->size)
        return false;
    if (a->size > 0 && ip_is_set(&a->ip))
        return ip_equal(&a->ip, &b->ip);
    return memcmp(&a->local, &b->local, a->size) == 0;
}
