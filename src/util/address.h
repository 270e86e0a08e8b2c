/* An address as the user wrote it, before any name lookup. */
#ifndef UTIL_ADDRESS_H
#define UTIL_ADDRESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util/url.h"

enum { ADDRESS_HOST_SIZE = 256, ADDRESS_NAME_SIZE = 64 };

enum address_kind {
    ADDRESS_HOST,
    ADDRESS_BARE_PORT, /* listens everywhere, unless that would publish something private */
    ADDRESS_UNIX,
    ADDRESS_DESCRIPTOR,
    ADDRESS_STDIO,
    ADDRESS_COMMAND,
    ADDRESS_ECHO,
    ADDRESS_SERIAL,
    ADDRESS_PTY,
    ADDRESS_TUNNEL, /* a host and a port, and perhaps a name */
};

enum protocol { PROTOCOL_STREAM, PROTOCOL_TLS, PROTOCOL_DATAGRAM };

struct address {
    enum address_kind kind;
    enum protocol protocol;
    bool has_scheme; /* the word itself named the protocol */
    uint16_t port;
    uint16_t last_port; /* past port only in a range */
    int descriptor;
    const char *prefix; /* if not NULL, its name is this and `host`, as they were written */
    char host[ADDRESS_HOST_SIZE]; /* or a Unix socket's path; empty for every interface */
    char name[ADDRESS_NAME_SIZE]; /* of a tunnel */
    struct url url;               /* points into the word */
    const struct starttls_dialogue *starttls; /* what comes in clear before TLS; or NULL */
};

struct address_name {
    char text[ADDRESS_HOST_SIZE + ADDRESS_NAME_SIZE + 32];
};

/* The address as one word that parses back to it. */
struct address_name address_name(const struct address *address);

/* Orders tunnels, as strcmp does. */
int address_compare_tunnels(const struct address *a, const struct address *b);

/* "tcp" or "udp", as the services database has it. */
const char *address_transport(const struct address *address);

int address_socket_type(const struct address *address);

/* 1 for all but a range. */
static inline size_t address_port_count(const struct address *address)
{
    return address->last_port > address->port ? 1U + address->last_port - address->port : 1;
}

static inline bool address_is_datagram(const struct address *address)
{
    return address->protocol == PROTOCOL_DATAGRAM;
}

#endif
