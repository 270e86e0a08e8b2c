#include "cli/address_syntax.h"
#include "check/protocol/schemes.h"

#include <limits.h>
#include <netdb.h>
#include <string.h>
#include <strings.h>

#include "transport/transport.h"
#include "util/number.h"

#define TUNNEL_NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

/* Longer than any host with its port, or path. */
enum { WORD_MAX = ADDRESS_HOST_SIZE + 64, SCHEME_MAX = 32 };

/* These are no URLs, and only say how to reach the address after them. */
static const struct {
    const char *name;
    enum protocol protocol;
} own_schemes[] = {{"tcp", PROTOCOL_STREAM}, {"udp", PROTOCOL_DATAGRAM}, {"tls", PROTOCOL_TLS}};

/* The rest of the word after the prefix, or NULL. */
static const char *after(const char *word, const char *prefix)
{
    return strncmp(word, prefix, strlen(prefix)) == 0 ? word + strlen(prefix) : NULL;
}

static bool parse_one_port(const char *word, const char *transport, uint16_t *port)
{
    const struct servent *service = number_is_digits(word) ? NULL : getservbyname(word, transport);
    int64_t number = service != NULL ? ntohs((uint16_t)service->s_port) : 0;

    if (service == NULL && !number_parse(word, 10, UINT16_MAX, &number))
        return false;
    *port = (uint16_t)number;
    return true;
}

static bool parse_range(struct address *address, const char *word)
{
    const size_t length = strspn(word, "0123456789");
    char first[sizeof "65535"] = "";

    if (length == 0 || length >= sizeof first || word[length] != '-' ||
        !number_is_digits(word + length + 1))
        return false;
    return parse_one_port(memcpy(first, word, length), "", &address->port) &&
           parse_one_port(word + length + 1, "", &address->last_port);
}

bool address_parse_port(struct address *address, const char *word, struct address_syntax syntax,
                        struct fault *fault)
{
    if (parse_range(address, word)) {
        if (syntax.role != ROLE_CHECKED && !syntax.takes_range)
            return FAIL_USAGE(
                fault, "'%s': a range of ports is only for -z, and for -l and its targets", word);
        if (syntax.role != ROLE_CHECKED && address->last_port < address->port)
            return FAIL_USAGE(fault, "'%s': a range of ports goes upwards", word);
        if (address->port == 0 || address->last_port == 0)
            return FAIL_USAGE(fault, "'%s': port 0 can't be part of a range", word);
        /* As in nc, it is the same range whichever end comes first. */
        if (address->last_port < address->port) {
            const uint16_t lowest = address->last_port;

            address->last_port = address->port;
            address->port = lowest;
        }
    } else if (parse_one_port(word, address_transport(address), &address->port)) {
        address->last_port = address->port;
    } else {
        return FAIL_USAGE(fault, "'%.200s' is not a port: give a number up to 65535 or a service",
                          word);
    }
    return address->port != 0 || syntax.role == ROLE_LISTENING ||
           FAIL_USAGE(fault, "'%s': port 0 can't be connected to", word);
}

bool address_set_host(struct address *address, const char *host, struct fault *fault)
{
    const size_t length = strlen(host);

    if (length >= sizeof address->host)
        return FAIL_USAGE(fault, "'%.40s...' is too long for a host name", host);
    if (after(host, "TCP:") != NULL || strcmp(host, "TCP-LISTEN") == 0)
        return FAIL_USAGE(fault, "'%s' is socat's syntax: write HOST:PORT, or -l PORT", host);
    for (const char *next = host; *next != '\0'; next++) {
        if ((unsigned char)*next <= ' ' || strchr("\x7f/@[]\\,;=&$(){}<>|'\"", *next) != NULL)
            return FAIL_USAGE(fault, "'%s' is not a host name or an address", host);
    }
    address->kind = ADDRESS_HOST;
    memcpy(address->host, host, length + 1);
    return true;
}

/* Cuts the text in two, and returns the port's part; NULL if there is none. */
static char *split_port(char *text, char **host)
{
    char *colon = strrchr(text, ':');
    char *bracket = text[0] == '[' ? strchr(text, ']') : NULL;

    *host = text;
    if (bracket != NULL && (bracket[1] == '\0' || bracket + 1 == colon)) {
        *host = text + 1;
        *bracket = '\0';
        return bracket + 1 == colon ? colon + 1 : NULL;
    }
    if (colon == NULL || colon != strchr(text, ':'))
        return NULL;
    *colon = '\0';
    return colon + 1;
}

/* In brackets, a URL writes the percent sign of a zone as %25. */
static void decode_zone(char *host)
{
    char *zone = strstr(host, "%25");

    if (zone != NULL && zone[3] != '\0')
        memmove(zone + 1, zone + 3, strlen(zone + 3) + 1);
}

static bool parse_host_and_port(struct address *address, struct bytes part,
                                struct address_syntax syntax, bool *lacks_port, struct fault *fault)
{
    char text[WORD_MAX] = "";
    char *host = NULL;

    if (part.size >= sizeof text)
        return FAIL_USAGE(fault, "'%.40s...' is too long for an address", part.data);
    const char *port = split_port(memcpy(text, part.data, part.size), &host);
    *lacks_port = port == NULL;
    if (address->url.path.data != NULL && host != text)
        decode_zone(host);
    if (host[0] == '\0' && (port == NULL || syntax.role != ROLE_LISTENING))
        return FAIL_USAGE(fault, "'%.*s' names no host", (int)part.size, part.data);
    return address_set_host(address, host, fault) &&
           (port == NULL || address_parse_port(address, port, syntax, fault));
}

/* Skips the user and the password. An unescaped password may hold a slash, so the host follows the
 * last @ before the query; but on the web a path may hold an @ as well. */
static const char *find_url_host(const char *rest, bool is_web)
{
    const size_t authority = strcspn(rest, "/?#");
    const char *colon = memchr(rest, ':', authority);
    const bool is_cut_short = colon != NULL && rest[0] != '[' &&
                              memchr(rest, '@', authority) == NULL &&
                              colon + 1 + strspn(colon + 1, "0123456789") != rest + authority;
    const size_t span = is_cut_short ? strlen(rest) : is_web ? authority : strcspn(rest, "?");
    const char *host = rest;

    for (size_t i = 0; i < span; i++)
        host = rest[i] == '@' ? rest + i + 1 : host;
    return host;
}

/* `rest` follows the scheme. */
static struct url split_url(const struct scheme *scheme, const char *rest, const char *host)
{
    const struct bytes login = {rest, host > rest ? (size_t)(host - rest) - 1 : 0};
    const struct bytes user = bytes_until(login, ':');
    const char *path = host + strcspn(host, "/?#");
    const char *query = path + strcspn(path, "?#");

    return (struct url){.scheme = scheme,
                        .user = user,
                        .password = bytes_from(login, user.size + 1),
                        .path = {path, (size_t)(query - path)},
                        .query = {query, strcspn(query, "#")}};
}

/* A scheme that the table lacks is TCP, at the port that the services database has for it. */
static bool parse_url(struct address *address, const char *name, const char *rest,
                      struct address_syntax syntax, struct fault *fault)
{
    const struct scheme *scheme = scheme_find(name);
    uint16_t default_port = scheme != NULL ? scheme->port : 0;
    const char *host = find_url_host(rest, default_port == 80 || default_port == 443);
    bool lacks_port = false;

    address->url = split_url(scheme, rest, host);
    if (syntax.upgrades && scheme != NULL && !scheme->is_tls && scheme->protocol != NULL)
        address->starttls = scheme->protocol->starttls;
    address->protocol = address->starttls != NULL || scheme_starts_with_tls(&address->url)
                            ? PROTOCOL_TLS
                            : PROTOCOL_STREAM;
    if (syntax.role != ROLE_CHECKED && (syntax.role != ROLE_TARGET || address->starttls == NULL))
        return FAIL_USAGE(
            fault,
            "'%s://' is not tcp://, udp://, tls:// or tunnel://; only the targets of -z may be "
            "URLs, and those that --starttls can upgrade",
            name);
    if (strlen(name) + strlen("://") + strlen(rest) > URL_MAX)
        return FAIL_USAGE(fault, "the %s:// URL is too long: the limit is %d bytes", name, URL_MAX);
    if (!parse_host_and_port(address, (struct bytes){host, strcspn(host, "/?#")}, syntax,
                             &lacks_port, fault))
        return false;
    if (lacks_port && default_port == 0 && !parse_one_port(name, "tcp", &default_port))
        return FAIL_USAGE(fault, "'%s://%s' needs a port", name, address->host);
    if (lacks_port)
        address->port = address->last_port = default_port;
    return address->port != 0 || FAIL_USAGE(fault, "'%s://%s' needs a port", name, address->host);
}

/* A prefix such as unix: overrides -u, but not a scheme. fd: takes whatever socket it finds. */
static bool parse_prefixed(struct address *address, const struct transport *transport,
                           const char *word, struct address_syntax syntax, bool has_scheme,
                           struct fault *fault)
{
    if (transport->open == NULL && syntax.role != ROLE_LISTENING)
        return FAIL_USAGE(fault, "'%.200s' is only for listening, after -l", word);
    if (transport->is_device && syntax.role != ROLE_TARGET)
        return FAIL_USAGE(fault, "'%.200s' can't be %s", word,
                          syntax.role == ROLE_LISTENING ? "listened on: leave -l out"
                                                        : "checked with -z");
    if (transport->is_device && (has_scheme || address->protocol == PROTOCOL_TLS))
        return FAIL_USAGE(fault, "'%.200s' carries plain bytes, and takes no scheme or --tls",
                          word);
    if (transport->keeps_messages && address->protocol == PROTOCOL_TLS)
        return FAIL_USAGE(fault, "'%.200s': TLS needs a stream socket", word);
    if (transport->keeps_messages)
        address->protocol = PROTOCOL_DATAGRAM;
    else if (transport->open != NULL && !has_scheme && address_is_datagram(address))
        address->protocol = PROTOCOL_STREAM;
    address->kind = transport->kind;
    address->has_scheme = has_scheme;
    return transport->parse(address, word + strlen(transport->prefix), fault);
}

static bool parse_place(struct address *address, const char *word, struct address_syntax syntax,
                        bool has_scheme, bool *lacks_port, struct fault *fault)
{
    const struct transport *transport = transport_with_prefix(word);

    if (transport != NULL)
        return parse_prefixed(address, transport, word, syntax, has_scheme, fault);
    if ((syntax.is_unix && !has_scheme) || word[0] == '/' || after(word, "./") != NULL ||
        after(word, "../") != NULL) {
        address->kind = ADDRESS_UNIX;
        return unix_transport.parse(address, word, fault);
    }
    return parse_host_and_port(address, (struct bytes){word, strlen(word)}, syntax, lacks_port,
                               fault);
}

/* HOST:PORT, and perhaps /NAME. A target listens there, and a listener dials it. */
static bool parse_tunnel(struct address *address, const char *rest, enum address_role role,
                         struct fault *fault)
{
    const struct bytes place = {rest, strcspn(rest, "/")};
    const bool is_named = rest[place.size] == '/';
    const char *name = rest + place.size + is_named;
    const size_t length = strspn(name, TUNNEL_NAME_CHARACTERS);
    const struct address_syntax syntax = {.role = role == ROLE_LISTENING ? ROLE_TARGET
                                                                         : ROLE_LISTENING};
    bool lacks_port = false;

    address->protocol = PROTOCOL_STREAM;
    if (role == ROLE_CHECKED)
        return FAIL_USAGE(fault, "'tunnel://%.200s' can't be checked with -z", rest);
    if (!parse_host_and_port(address, place, syntax, &lacks_port, fault))
        return false;
    if (lacks_port)
        return FAIL_USAGE(fault, "'tunnel://%.200s' needs a port, as in tunnel://%s:7000", rest,
                          role == ROLE_LISTENING ? "HOST" : "");
    if (name[length] != '\0' || length >= sizeof address->name || (is_named && length == 0))
        return FAIL_USAGE(fault,
                          "'%.200s': the name of a tunnel is 1 to %zu letters, digits, dots, "
                          "dashes and underscores",
                          name, sizeof address->name - 1);
    memcpy(address->name, name, length + 1);
    address->kind = ADDRESS_TUNNEL;
    return true;
}

bool address_parse(struct address *address, const char *word, struct address_syntax syntax,
                   bool *lacks_port, struct fault *fault)
{
    const size_t length = strcspn(word, ":/");
    const char *rest = after(word + length, "://");
    char name[SCHEME_MAX] = "";

    *address = (struct address){.protocol = syntax.protocol};
    *lacks_port = false;
    if (rest == NULL || transport_with_prefix(word) != NULL)
        return parse_place(address, word, syntax, false, lacks_port, fault);
    memcpy(name, word, size_min(length, sizeof name - 1));
    if (strcasecmp(name, "tunnel") == 0)
        return parse_tunnel(address, rest, syntax.role, fault);
    for (size_t i = 0; i < COUNT(own_schemes); i++) {
        if (strcasecmp(name, own_schemes[i].name) == 0) {
            address->protocol = own_schemes[i].protocol;
            return parse_place(address, rest, syntax, true, lacks_port, fault);
        }
    }
    return parse_url(address, name, rest, syntax, fault);
}
