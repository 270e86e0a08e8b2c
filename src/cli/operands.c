#include "cli/operands.h"

#include <ctype.h>
#include <stdlib.h>

#include "cli/address_syntax.h"
#include "util/number.h"

enum { SOCKS_PORT = 1080, HTTP_PROXY_PORT = 3128 };

struct words {
    char *const *items;
    size_t count;
};

static struct words skip(struct words words, size_t count)
{
    return (struct words){words.items + count, words.count - count};
}

static bool refuse_surplus(const char *word, struct fault *fault)
{
    return FAIL_USAGE(fault, "unexpected word '%.200s' (see --help)", word);
}

static bool is_port_number(const char *word)
{
    return number_is_digits(word) && strcmp(word, "0") != 0;
}

static struct address_syntax syntax_of(const struct settings *settings, enum address_role role)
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
        return refuse_surplus(ports.items[1], fault);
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

static bool parse_targets(struct rule *rule, enum mode mode, struct words words,
                          struct address_syntax syntax, struct fault *fault)
{
    rule->targets = calloc(words.count, sizeof *rule->targets);
    if (rule->targets == NULL)
        return FAIL_MEMORY(fault);
    for (size_t i = 0; i < words.count; i++) {
        struct address *address = &rule->targets[i].address;
        bool lacks_port = false;

        if (i > 0 && mode == MODE_CONNECT)
            return refuse_surplus(words.items[i], fault);
        if (!address_parse(address, words.items[i], syntax, &lacks_port, fault))
            return false;
        if (lacks_port && is_port_number(address->host))
            return FAIL_USAGE(fault, "'%s' needs a host before it%s", words.items[i],
                              mode == MODE_CONNECT ? ", or -l to listen" : "");
        if (lacks_port && i == 0 && words.count > 1)
            return parse_ports(rule, mode, skip(words, 1), syntax, fault);
        if (lacks_port)
            return FAIL_USAGE(fault, "'%s' needs a port, as in HOST:PORT", words.items[i]);
    }
    rule->target_count = words.count;
    return true;
}

static bool parse_source(struct rule *rule, const struct settings *settings, struct fault *fault)
{
    struct address source = rule->targets[0].address;

    rule->options.net.source = settings->source;
    if (settings->port == NULL)
        return true;
    if (!address_parse_port(&source, settings->port, syntax_of(settings, ROLE_LISTENING), fault))
        return FAIL_IN(fault, "-p");
    rule->options.net.source_port = source.port;
    return true;
}

/* HOST PORT..., or -U PATH. */
static bool is_like_nc(const struct rule *rule, const struct settings *settings, struct words words)
{
    const struct address *first = &rule->targets[0].address;

    return rule->command == NULL && strcmp(first->host, words.items[0]) == 0 &&
           (settings->unix_paths ? words.count == 1 : first->kind == ADDRESS_HOST);
}

static bool parse_client(struct rule *rule, struct scan *scan, struct words words,
                         struct fault *fault)
{
    const bool checks = scan->settings.check;

    scan->mode = checks ? MODE_CHECK : MODE_CONNECT;
    if (words.count == 0)
        return FAIL_USAGE(fault, "%s needs an address (see --help)", checks ? "-z" : "it");
    if (!parse_targets(rule, scan->mode, words,
                       syntax_of(&scan->settings, checks ? ROLE_CHECKED : ROLE_TARGET), fault))
        return false;
    rule->options.is_like_nc = !scan->has_own_syntax && is_like_nc(rule, &scan->settings, words);
    return parse_source(rule, &scan->settings, fault);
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

static bool parse_listen_place(struct address *address, const struct settings *settings,
                               struct words words, struct fault *fault)
{
    const struct address_syntax syntax = syntax_of(settings, ROLE_LISTENING);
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

bool operands_parse_metrics(struct address *address, const char *word, struct fault *fault)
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

/* -s completes a bare port. Otherwise it is where a relay connects from. */
static bool parse_listen_source(struct rule *rule, enum mode mode, const char *source,
                                struct fault *fault)
{
    if (source == NULL)
        return true;
    if (rule->left.address.kind == ADDRESS_BARE_PORT)
        return address_set_host(&rule->left.address, source, fault);
    rule->options.net.source = source;
    return mode == MODE_RELAY ||
           FAIL_USAGE(fault, "-s %.200s: the address to listen on has a host already", source);
}

static bool choose_framing(struct rule *rule, struct fault *fault)
{
    const bool takes_datagrams = address_is_datagram(&rule->targets[0].address);

    for (size_t i = 1; i < rule->target_count; i++) {
        if (address_is_datagram(&rule->targets[i].address) != takes_datagrams)
            return FAIL_USAGE(fault, "'%s': a relay's targets are all streams or all datagrams",
                              address_name(&rule->targets[i].address).text);
    }
    if (address_is_datagram(&rule->left.address) != takes_datagrams)
        rule->options.framing = rule->options.lines ? FRAMING_LINES : FRAMING_LENGTH;
    return true;
}

static bool parse_relay(struct rule *rule, const struct settings *settings, struct words words,
                        struct fault *fault)
{
    struct address_syntax syntax = syntax_of(settings, ROLE_TARGET);

    syntax.is_unix = false;
    if (settings->tls)
        return FAIL_USAGE(fault, "--tls doesn't say which side of a relay: write tls:// before "
                                 "the address");
    if (words.count == 0)
        return FAIL_USAGE(fault, "relay needs a target, as in relay HOST:PORT");
    if (words.count > RULE_TARGETS_MAX)
        return FAIL_USAGE(fault, "relay takes %d targets at most", RULE_TARGETS_MAX);
    if (!parse_targets(rule, MODE_RELAY, words, syntax, fault))
        return false;
    if (rule->left.address.kind == ADDRESS_DESCRIPTOR && !rule->left.address.has_scheme &&
        rule->left.address.protocol == PROTOCOL_STREAM &&
        address_is_datagram(&rule->targets[0].address))
        rule->left.address.protocol = PROTOCOL_DATAGRAM;
    return choose_framing(rule, fault);
}

static enum mode mode_named(const char *word)
{
    return strcmp(word, "echo") == 0    ? MODE_ECHO
           : strcmp(word, "relay") == 0 ? MODE_RELAY
           : strcmp(word, "exec") == 0  ? MODE_EXEC
                                        : MODE_LISTEN;
}

static bool parse_exec(const struct rule *rule, struct words words, struct fault *fault)
{
    if (words.count > 0 || rule->command == NULL)
        return FAIL_USAGE(fault, "exec needs -- before its command, as in exec -- %.200s ...",
                          words.count > 0 ? words.items[0] : "COMMAND");
    return !address_is_datagram(&rule->left.address) ||
           FAIL_USAGE(fault, "exec needs a stream socket, not datagrams");
}

static bool parse_listener(struct rule *rule, struct scan *scan, struct words words,
                           struct fault *fault)
{
    struct words place = {words.items, 0};

    while (place.count < words.count && mode_named(words.items[place.count]) == MODE_LISTEN)
        place.count++;
    scan->mode = place.count < words.count ? mode_named(words.items[place.count]) : MODE_LISTEN;
    words = skip(words, place.count + (scan->mode != MODE_LISTEN));
    if (!parse_listen_place(&rule->left.address, &scan->settings, place, fault) ||
        !parse_listen_source(rule, scan->mode, scan->settings.source, fault))
        return false;
    if (scan->mode == MODE_RELAY)
        return parse_relay(rule, &scan->settings, words, fault);
    if (scan->mode == MODE_EXEC)
        return parse_exec(rule, words, fault);
    return words.count == 0 || refuse_surplus(words.items[0], fault);
}

/* Relay and exec without -l. */

/* Where relay or exec follows a complete address, or 0. After a lone host they are services. A
 * faulty address counts as complete, so that its own fault is the one reported. */
static size_t find_mode_word(const struct settings *settings, struct words words)
{
    struct address address;
    struct fault ignored;
    bool lacks_port = false;

    if (words.count < 2 || settings->check)
        return 0;
    const bool is_valid = address_parse(&address, words.items[0], syntax_of(settings, ROLE_TARGET),
                                        &lacks_port, &ignored);
    const size_t index = is_valid && lacks_port ? 2 : 1;
    const enum mode named = index < words.count ? mode_named(words.items[index]) : MODE_LISTEN;
    return named == MODE_RELAY || named == MODE_EXEC ? index : 0;
}

bool operands_name_a_mode(const struct scan *scan)
{
    return find_mode_word(&scan->settings, (struct words){scan->operands, scan->operand_count}) > 0;
}

static bool parse_dialler(struct rule *rule, struct scan *scan, struct words words,
                          struct fault *fault)
{
    const size_t index = find_mode_word(&scan->settings, words);

    if (index == 0)
        return parse_client(rule, scan, words, fault);
    if (!parse_client(rule, scan, (struct words){words.items, index}, fault))
        return false;
    rule->left.address = rule->targets[0].address;
    free(rule->targets);
    rule->targets = NULL;
    rule->target_count = 0;
    scan->mode = mode_named(words.items[index]) == MODE_RELAY ? MODE_DIAL_RELAY : MODE_DIAL_EXEC;
    words = skip(words, index + 1);
    return scan->mode == MODE_DIAL_RELAY ? parse_relay(rule, &scan->settings, words, fault)
                                         : parse_exec(rule, words, fault);
}

static bool parse_proxy(struct rule *rule, const struct settings *settings, struct fault *fault)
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

/* Where no command can follow, "--" only ends the options. */
static struct words take_command(struct rule *rule, const struct scan *scan)
{
    struct words words = {scan->operands, scan->operand_count};

    if (scan->command == NULL || scan->command[0] == NULL)
        return words;
    if (words.count > 0) {
        rule->command = scan->command;
        return words;
    }
    for (words.items = scan->command; words.items[words.count] != NULL;)
        words.count++;
    return words;
}

/* A Unix source may be written as any Unix address is. */
static const char *without_unix_prefix(const char *source)
{
    const struct transport *transport = source != NULL ? transport_with_prefix(source) : NULL;

    return transport != NULL && transport->kind == ADDRESS_UNIX ? source + strlen(transport->prefix)
                                                                : source;
}

bool operands_parse(struct rule *rule, struct scan *scan, struct fault *fault)
{
    const struct words words = take_command(rule, scan);

    if (scan->settings.listen && scan->settings.check)
        return FAIL_USAGE(fault, "-l and -z can't be combined");
    if (!(scan->settings.listen ? parse_listener : parse_dialler)(rule, scan, words, fault))
        return false;
    rule->options.net.source = without_unix_prefix(rule->options.net.source);
    if (rule->command != NULL && !mode_execs(scan->mode) && scan->mode != MODE_CHECK)
        return FAIL_USAGE(fault, "unexpected command '%.200s': only exec and -z take one",
                          rule->command[0]);
    if (scan->mode == MODE_CHECK && scan->command != NULL && scan->command[0] == NULL)
        return FAIL_USAGE(fault, "-- needs a command after it");
    return parse_proxy(rule, &scan->settings, fault);
}
