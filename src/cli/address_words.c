#include "cli/address_words.h"

#include <ctype.h>
#include <stdlib.h>

#include "util/number.h"

enum { SOCKS_PORT = 1080, HTTP_PROXY_PORT = 3128 };

bool words_refuse_surplus(const char *word, struct fault *fault)
{
    return FAIL_USAGE(fault, "unexpected word '%.200s' (see --help)", word);
}

static bool is_port_number(const char *word)
{
    return number_is_digits(word) && strcmp(word, "0") != 0;
}

struct address_syntax address_words_syntax(const struct settings *settings, enum address_role role)
{
    return (struct address_syntax){role,
                                   settings->tls   ? PROTOCOL_TLS
                                   : settings->udp ? PROTOCOL_DATAGRAM
                                                   : PROTOCOL_STREAM,
                                   settings->unix_paths,
                                   settings->rule.starttls || settings->rule.min_validity != UNSET,
                                   settings->listen};
}

/* Targets. */

/* `HOST PORT...`. In `db 5432 redis 6379` the third word would pass for a service, hence the rule
 * that no name stands between two numbers. */
static bool parse_ports(struct rule *rule, enum mode mode, struct words ports,
                        struct address_syntax syntax, struct fault *fault)
{
    const struct address host = rule->targets[0].address;

    if (ports.count > 1 && mode == MODE_CONNECT)
        return words_refuse_surplus(ports.items[1], fault);
    for (size_t i = 0; i < ports.count; i++) {
        const bool is_name = !isdigit((unsigned char)ports.items[i][0]);
        const bool precedes_number =
            i + 1 < ports.count && isdigit((unsigned char)ports.items[i + 1][0]);

        if (i > 0 && (mode_relays(mode) || strpbrk(ports.items[i], ":.") != NULL ||
                      (is_name && precedes_number)))
            return FAIL_USAGE(fault, "'%.200s': write several targets as one word each, HOST:PORT",
                              ports.items[i]);
        rule->targets[i].address = host;
        if (!address_parse_port(&rule->targets[i].address, ports.items[i], syntax, fault))
            return false;
    }
    rule->target_count = ports.count;
    return true;
}

bool address_words_targets(struct rule *rule, enum mode mode, struct words words,
                           struct address_syntax syntax, struct fault *fault)
{
    rule->targets = calloc(words.count, sizeof *rule->targets);
    if (rule->targets == NULL)
        return FAIL_MEMORY(fault);
    for (size_t i = 0; i < words.count; i++) {
        struct address *address = &rule->targets[i].address;
        bool lacks_port = false;

        if (i > 0 && mode == MODE_CONNECT)
            return words_refuse_surplus(words.items[i], fault);
        if (!address_parse(address, words.items[i], syntax, &lacks_port, fault))
            return false;
        if (lacks_port && is_port_number(address->host))
            return FAIL_USAGE(fault, "'%s' needs a host before it%s", words.items[i],
                              mode == MODE_CONNECT ? ", or -l to listen" : "");
        if (lacks_port && i == 0 && words.count > 1)
            return parse_ports(rule, mode, words_skip(words, 1), syntax, fault);
        if (lacks_port)
            return FAIL_USAGE(fault, "'%s' needs a port, as in HOST:PORT", words.items[i]);
    }
    rule->target_count = words.count;
    return true;
}

bool address_words_proxy(struct rule *rule, const struct settings *settings, struct fault *fault)
{
    static const enum proxy_kind kinds[] = {PROXY_SOCKS4, PROXY_SOCKS5, PROXY_CONNECT};
    struct proxy_options *proxy = &rule->options.proxy;
    bool lacks_port = false;

    if (settings->proxy == NULL)
        return true;
    if (strchr(settings->proxy, '@') != NULL && strncmp(settings->proxy, "unix:", 5) != 0)
        return FAIL_USAGE(fault, "-x takes no user or password: use -P and AERELAY_PROXY_PASSWORD");
    if (strstr(settings->proxy, "://") != NULL)
        return FAIL_USAGE(fault, "-x %.200s: write HOST:PORT, and the type with -X",
                          settings->proxy);
    proxy->kind = settings->proxy_kind != UNSET ? kinds[settings->proxy_kind] : PROXY_SOCKS5;
    if (!address_parse(&proxy->address, settings->proxy, (struct address_syntax){0}, &lacks_port,
                       fault))
        return FAIL_IN(fault, "-x");
    if (lacks_port)
        proxy->address.port = proxy->kind == PROXY_CONNECT ? HTTP_PROXY_PORT : SOCKS_PORT;
    return (proxy->address.protocol == PROTOCOL_STREAM &&
            !transport_of(&proxy->address)->is_device) ||
           FAIL_USAGE(fault, "-x %.200s: a proxy is reached by plain TCP", settings->proxy);
}

/* Listening. */

static bool refuse_after_place(const char *word, struct fault *fault)
{
    return FAIL_USAGE(
        fault, "unexpected word '%.200s': -l takes one address, and then echo, relay or exec",
        word);
}

/* A word that stands alone, with no -p, is a port. */
static bool parse_listen_port(struct address *address, struct words words, const char *port,
                              struct address_syntax syntax, struct fault *fault)
{
    const struct address alone = *address;

    if (words.count == 1 && port == NULL) {
        *address = (struct address){.kind = ADDRESS_BARE_PORT, .protocol = alone.protocol};
        if (address_parse_port(address, alone.host, syntax, fault))
            return true;
        return isdigit((unsigned char)alone.host[0]) && strpbrk(alone.host, ".:") == NULL
                   ? false
                   : FAIL_USAGE(fault, "'%s' needs a port, as in HOST:PORT", alone.host);
    }
    if (words.count > 1 && (port != NULL || is_port_number(alone.host)))
        return refuse_after_place(words.items[1], fault);
    if (words.count > 2)
        return refuse_after_place(words.items[2], fault);
    if (words.count > 0 && is_port_number(alone.host))
        return FAIL_USAGE(fault, "'%s' and -p: give the port once", alone.host);
    return address_parse_port(address, port != NULL ? port : words.items[1], syntax, fault);
}

bool address_words_listener(struct address *address, const struct settings *settings,
                            struct words words, struct fault *fault)
{
    const struct address_syntax syntax = address_words_syntax(settings, ROLE_LISTENING);
    bool lacks_port = true;

    *address = (struct address){.kind = ADDRESS_BARE_PORT, .protocol = syntax.protocol};
    if (words.count == 0 && (settings->port == NULL || syntax.is_unix))
        return FAIL_USAGE(fault, "-l needs an address or a port, before any echo, relay or exec");
    if (words.count > 0 && !address_parse(address, words.items[0], syntax, &lacks_port, fault))
        return false;
    if (lacks_port)
        return parse_listen_port(address, words, settings->port, syntax, fault);
    if (words.count > 1)
        return refuse_after_place(words.items[1], fault);
    return settings->port == NULL ||
           FAIL_USAGE(fault, "-p %.200s: '%s' needs no other port", settings->port, words.items[0]);
}

bool address_words_metrics(struct address *address, const char *word, struct fault *fault)
{
    const struct address_syntax syntax = {.role = ROLE_LISTENING};
    bool lacks_port = false;

    if (!address_parse(address, word, syntax, &lacks_port, fault) ||
        (lacks_port &&
         !parse_listen_port(address, (struct words){.count = 1}, NULL, syntax, fault)))
        return FAIL_IN(fault, "--metrics");
    return (address->protocol == PROTOCOL_STREAM && address->prefix == NULL) ||
           FAIL_USAGE(fault, "--metrics takes a plain TCP or Unix address, not '%.200s'", word);
}
