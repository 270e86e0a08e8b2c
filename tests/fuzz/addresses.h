/* What holds for every address that the command line accepts. */
#ifndef FUZZ_ADDRESSES_H
#define FUZZ_ADDRESSES_H

#include <netdb.h>

#include "cli/address_syntax.h"
#include "fuzz.h"
#include "util/ip.h"

/* Takes the place of the C library's, which may ask a directory server. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
struct servent *getservbyname(const char *name, const char *protocol)
{
    static struct servent service;

    service.s_port = htons(8080);
    return strcmp(name, "http-alt") == 0 ? &service : NULL;
}

/* A host goes into a proxy's request as it is. */
static inline void check_host(const char *host)
{
    for (; *host != '\0'; host++)
        REQUIRE((unsigned char)*host > ' ' && *host != 0x7f);
}

/* As one word, a bare port is no address yet, and these hosts read as prefixes. A name
 * doesn't tell of STARTTLS. */
static inline bool has_a_name(const struct address *address)
{
    return address->kind != ADDRESS_BARE_PORT && address->starttls == NULL &&
           (address->kind != ADDRESS_HOST ||
            (strcmp(address->host, "fd") != 0 && strcmp(address->host, "unix") != 0 &&
             strcmp(address->host, "unixgram") != 0));
}

/* The name of a descriptor leaves out whether it carries datagrams. */
static inline void check_name_parses_back(const struct address *address, enum address_role role)
{
    const struct address_syntax syntax = {
        .role = role,
        .takes_range = true,
        .protocol = address->kind == ADDRESS_DESCRIPTOR ? address->protocol : PROTOCOL_STREAM};
    struct address copy;
    struct fault fault;
    bool lacks_port;

    REQUIRE(address_parse(&copy, address_name(address).text, syntax, &lacks_port, &fault));
    REQUIRE(!lacks_port && copy.kind == address->kind && copy.protocol == address->protocol);
    REQUIRE(copy.port == address->port && copy.last_port == address->last_port);
    REQUIRE(copy.descriptor == address->descriptor && strcmp(copy.host, address->host) == 0);
    REQUIRE(strcmp(copy.name, address->name) == 0);
}

static inline void check_address(const struct address *address, enum address_role role)
{
    struct socket_address endpoint;

    REQUIRE(memchr(address->host, '\0', sizeof address->host) != NULL);
    if (address->kind == ADDRESS_UNIX)
        REQUIRE(address->host[0] != '\0' && socket_address_from_path(&endpoint, address->host));
    else if (address->prefix != NULL)
        REQUIRE(role == ROLE_TARGET && address->host[0] != '\0' &&
                address->protocol == PROTOCOL_STREAM);
    else
        check_host(address->host);
    if (address->kind == ADDRESS_TUNNEL)
        REQUIRE(role == ROLE_TARGET ||
                (role == ROLE_LISTENING && address->host[0] != '\0' && address->port != 0));
    else if (role != ROLE_LISTENING && address->kind != ADDRESS_UNIX && address->prefix == NULL)
        REQUIRE(address->kind == ADDRESS_HOST && address->host[0] != '\0' && address->port != 0);
    REQUIRE(address->last_port >= address->port);
    if (has_a_name(address))
        check_name_parses_back(address, role);
}

#endif
