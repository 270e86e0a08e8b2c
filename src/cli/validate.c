#include "cli/validate.h"

#include "net/multicast.h"

struct pair {
    const char *first;
    const char *second;
};

static const struct pair conflicts[] = {
    {"ipv4", "ipv6"},   {"raw", "no-stdin"},        {"raw", "keep-open"},
    {"udp", "tls"},     {"insecure", "pin"},        {"insecure", "ca"},
    {"pin", "ca"},      {"closed", "send"},         {"closed", "expect"},
    {"closed", "hold"}, {"closed", "min-validity"}, {"repeat", "wait"},
    {"repeat", "any"},
};

/* The first needs the second. */
static const struct pair dependencies[] = {{"key", "cert"}, {"client-key", "client-cert"}};

static const struct {
    enum scope need;
    const char *words;
} needs[] = {
    {NEEDS_TLS, "a TLS address (tls://)"},
    {NEEDS_TLS_TARGET, "a TLS address to connect to (tls:// or --tls); a listener takes --cert, "
                       "--key and --client-ca"},
    {NEEDS_TLS_LISTENER, "a TLS address to listen on (tls:// or --tls); a client takes "
                         "--client-cert, --client-key and --ca"},
    {NEEDS_KEY_USER, "a tls:// or tunnel:// address"},
    {NEEDS_DIAL, "stream sockets to connect to, not datagrams; or a tunnel:// to listen on"},
    {NEEDS_STREAMS, "stream sockets, not datagrams"},
    {NEEDS_STREAM_TARGET, "stream sockets to connect to, not datagrams"},
    {NEEDS_STREAM_LISTENER, "stream sockets to listen on, not datagrams"},
    {NEEDS_DATAGRAMS, "datagrams (-u)"},
    {NEEDS_TCP, "a TCP address"},
    {NEEDS_CLIENTS, "connections or flows, which a datagram echo doesn't have"},
    {NEEDS_SOCKET_FILE, "a Unix socket's file to listen on"},
    {NEEDS_IP_LISTENER, "an IP address to listen on"},
    {NEEDS_SERVICE, "-l or -k"},
};

static const char *const mode_names[] = {[MODE_CONNECT] = "connecting",
                                         [MODE_LISTEN] = "listen mode",
                                         [MODE_ECHO] = "echo",
                                         [MODE_RELAY] = "a relay",
                                         [MODE_EXEC] = "exec",
                                         [MODE_CHECK] = "a check (-z)",
                                         [MODE_DIAL_RELAY] = "a relay without -l",
                                         [MODE_DIAL_EXEC] = "exec without -l"};

bool validate_pairs(const struct scan *scan, struct fault *fault)
{
    for (size_t i = 0; i < COUNT(conflicts); i++) {
        if (scan_has(scan, conflicts[i].first) && scan_has(scan, conflicts[i].second))
            return FAIL_USAGE(fault, "%s and %s can't be combined",
                              scan_label(scan, conflicts[i].first).text,
                              scan_label(scan, conflicts[i].second).text);
    }
    for (size_t i = 0; i < COUNT(dependencies); i++) {
        if (scan_has(scan, dependencies[i].first) && !scan_has(scan, dependencies[i].second))
            return FAIL_USAGE(fault, "--%s needs --%s", dependencies[i].first,
                              dependencies[i].second);
    }
    return true;
}

static unsigned traits_of_address(const struct address *address, unsigned tls_trait)
{
    const unsigned stream_trait =
        tls_trait == NEEDS_TLS_LISTENER ? NEEDS_STREAM_LISTENER : NEEDS_STREAM_TARGET;

    return (address->protocol == PROTOCOL_TLS ? NEEDS_TLS | tls_trait : 0) |
           (address_is_datagram(address) ? NEEDS_DATAGRAMS : stream_trait) |
           (!address_is_datagram(address) && address->kind != ADDRESS_UNIX &&
                    !transport_of(address)->is_device
                ? NEEDS_TCP
                : 0);
}

/* The needs that the rule meets. */
static unsigned traits_of(const struct rule *rule, enum mode mode)
{
    const struct address *listen = &rule->left.address;
    unsigned traits = mode_serves(mode) || rule->options.redials ? NEEDS_SERVICE : 0;

    for (size_t i = 0; i < rule->target_count; i++)
        traits |= traits_of_address(&rule->targets[i].address, NEEDS_TLS_TARGET);
    if (mode_dials_out(mode))
        traits |= traits_of_address(listen, NEEDS_TLS_TARGET);
    if (mode_listens(mode))
        traits |= traits_of_address(listen, NEEDS_TLS_LISTENER) |
                  (listen->kind != ADDRESS_UNIX ? NEEDS_IP_LISTENER
                   : listen->host[0] != '@'     ? NEEDS_SOCKET_FILE
                                                : 0);
    if ((traits & NEEDS_TLS) != 0 || mode_has_tunnel(rule))
        traits |= NEEDS_KEY_USER;
    if (((IN_DIALLING & 1U << mode) != 0 && (traits & NEEDS_STREAM_TARGET) != 0) ||
        mode_is_agent(mode, rule))
        traits |= NEEDS_DIAL;
    if ((traits & NEEDS_DATAGRAMS) == 0)
        traits |= NEEDS_STREAMS;
    return traits | ((traits & NEEDS_STREAMS) != 0 || mode != MODE_ECHO ? NEEDS_CLIENTS : 0);
}

static bool validate_scope(const struct option_spec *spec, enum option_use use, enum mode mode,
                           unsigned traits, struct fault *fault)
{
    const struct phrase label = option_label(spec, use == OPTION_LONG);

    if ((spec->scope & 1U << mode) == 0)
        return FAIL_USAGE(fault, "%s has no effect in %s%s", label.text, mode_names[mode],
                          (spec->scope & IN_ALL) == IN_CHECK ? ": it is for -z" : "");
    for (size_t i = 0; i < COUNT(needs); i++) {
        if ((spec->scope & needs[i].need & ~traits) != 0)
            return FAIL_USAGE(fault, "%s needs %s", label.text, needs[i].words);
    }
    return true;
}

static bool is_stream_host(const struct address *address)
{
    return address->kind == ADDRESS_HOST && !address_is_datagram(address);
}

/* An agent's proxy leads to its hub. Without -l, a proxy serves whichever side is a host. */
static bool has_side_for_proxy(const struct rule *rule, enum mode mode)
{
    return mode_is_agent(mode, rule) ||
           (mode_dials_out(mode) &&
            (is_stream_host(&rule->left.address) ||
             (mode_relays(mode) && is_stream_host(&rule->targets[0].address))));
}

static bool validate_target(const struct rule *rule, enum mode mode, const struct address *target,
                            struct fault *fault)
{
    const struct tls_options *tls = &rule->options.tls;

    if (transport_of(target)->is_exclusive && rule->options.max_conns > 1)
        return FAIL_USAGE(fault, "--max-conns: %s serves one client at a time",
                          address_name(target).text);
    if (is_stream_host(target))
        return true;
    if (rule->options.proxy.kind != PROXY_NONE && !has_side_for_proxy(rule, mode))
        return FAIL_USAGE(fault, "-x: a proxy can't reach %s%s",
                          target->kind == ADDRESS_UNIX ? "the Unix socket " : "",
                          target->kind == ADDRESS_UNIX ? target->host : address_name(target).text);
    return target->protocol != PROTOCOL_TLS || tls->server_name != NULL || tls->pin.is_set ||
           tls->insecure || (tls->psk != NULL && !mode_has_tunnel(rule)) ||
           FAIL_USAGE(fault, "%s has no name to verify: give --server-name or --pin",
                      address_name(target).text);
}

static bool validate_proxy_user(const char *user, struct fault *fault)
{
    if (user != NULL && strchr(user, ':') != NULL)
        return FAIL_USAGE(fault, "-P takes only the user; the password comes from "
                                 "AERELAY_PROXY_PASSWORD or a prompt");
    return user == NULL || strlen(user) <= PROXY_CREDENTIAL_MAX ||
           FAIL_USAGE(fault, "-P: a user name has %d bytes at most", PROXY_CREDENTIAL_MAX);
}

/* Were a certificate allowed beside the key, one side of a relay might be open unawares. */
static bool validate_psk(const struct scan *scan, const struct rule *rule, struct fault *fault)
{
    static const char *const replaced[] = {"cert",     "client-ca",   "ca",          "pin",
                                           "insecure", "client-cert", "min-validity"};

    if (mode_has_tunnel(rule))
        return rule->options.tls.psk != NULL ||
               FAIL_USAGE(fault,
                          "tunnel:// needs --psk FILE; make one with 'openssl rand -hex 32'");
    for (size_t i = 0; rule->options.tls.psk != NULL && i < COUNT(replaced); i++) {
        if (scan_has(scan, replaced[i]))
            return FAIL_USAGE(
                fault, "--psk and --%s can't be combined: a shared key replaces certificates",
                replaced[i]);
    }
    return true;
}

static bool validate_retries(const struct rule *rule, enum mode mode, unsigned traits,
                             struct fault *fault)
{
    const struct rule_options *options = &rule->options;

    if (options->interval != UNSET && options->wait == UNSET && options->repeat == UNSET)
        return FAIL_USAGE(fault, "--interval needs --wait%s",
                          mode == MODE_CHECK ? " or --repeat" : "");
    if (options->wait != UNSET && mode != MODE_CHECK && (traits & NEEDS_STREAM_TARGET) == 0)
        return FAIL_USAGE(fault, "--wait needs stream sockets here: datagrams have no connect");
    return options->repeat == UNSET || rule->command == NULL ||
           FAIL_USAGE(fault, "--repeat takes no command: use --wait");
}

/* With -F no data passes through aerelay. */
static bool validate_passing(const struct scan *scan, const struct rule *rule, struct fault *fault)
{
    static const char *const idle[] = {"send",  "expect",      "hexdump",      "rate",
                                       "lines", "await-input", "idle-timeout", "progress",
                                       "raw",   "pcap",        "textdump"};

    if (!rule->options.passes_socket)
        return true;
    for (size_t i = 0; i < COUNT(idle); i++) {
        if (scan_has(scan, idle[i]))
            return FAIL_USAGE(fault, "--%s has no effect with -F", idle[i]);
    }
    const struct address *address = &rule->targets[0].address;
    return ((address->kind == ADDRESS_HOST || address->kind == ADDRESS_UNIX) &&
            address->protocol != PROTOCOL_TLS) ||
           FAIL_USAGE(fault, "-F passes a plain socket, which %s is not",
                      address_name(address).text);
}

/* A name may stand for a group. */
static bool may_be_group(const struct address *address)
{
    union ip ip;

    return address_is_datagram(address) && address->kind == ADDRESS_HOST &&
           address->host[0] != '\0' && (!ip_parse(&ip, address->host) || multicast_is_group(&ip));
}

static bool validate_interface(const struct rule *rule, struct fault *fault)
{
    bool has_use = may_be_group(&rule->left.address);

    for (size_t i = 0; i < rule->target_count; i++)
        has_use |= may_be_group(&rule->targets[i].address) || rule->options.net.broadcast;
    return rule->options.net.interface == NULL || has_use ||
           FAIL_USAGE(fault, "--interface needs a multicast group, or a broadcast with -b");
}

bool validate_rule(const struct scan *scan, const struct rule *rule, struct fault *fault)
{
    const unsigned traits = traits_of(rule, scan->mode);

    for (size_t i = 0; option_specs[i].help != NULL; i++) {
        if (scan->uses[i] != OPTION_UNUSED &&
            !validate_scope(&option_specs[i], scan->uses[i], scan->mode, traits, fault))
            return false;
    }
    for (size_t i = 0; i < rule->target_count; i++) {
        if (!validate_target(rule, scan->mode, &rule->targets[i].address, fault))
            return false;
    }
    if (mode_dials_out(scan->mode) &&
        !validate_target(rule, scan->mode, &rule->left.address, fault))
        return false;
    if (rule->options.rate != UNSET && mode_serves(scan->mode) &&
        (traits & (NEEDS_STREAM_TARGET | NEEDS_STREAM_LISTENER)) == 0)
        return FAIL_USAGE(fault, "--rate needs stream sockets here: datagrams can't be held back");
    if (rule->options.lines && mode_relays(scan->mode) && rule->options.framing == FRAMING_NONE)
        return FAIL_USAGE(fault, "--lines needs a stream on one side of the relay");
    if (rule->options.hold > rule_connect_timeout(rule, FOREVER) ||
        (rule->options.wait != UNSET && rule->options.hold >= rule->options.wait))
        return FAIL_USAGE(fault, "--hold is longer than the check may last");
    return validate_psk(scan, rule, fault) && validate_interface(rule, fault) &&
           validate_passing(scan, rule, fault) && validate_urls(rule, fault) &&
           validate_ranges(rule, scan->mode, fault) &&
           validate_retries(rule, scan->mode, traits, fault) &&
           validate_proxy_user(rule->options.proxy.user, fault);
}

bool validate_places(const struct scan *scan, bool is_command_line, struct fault *fault)
{
    for (size_t i = 0; option_specs[i].help != NULL; i++) {
        const struct option_spec *spec = &option_specs[i];

        if (scan->uses[i] != OPTION_UNUSED && ((spec->scope & FOR_PROCESS) != 0) != is_command_line)
            return FAIL_USAGE(fault, "%s belongs %s",
                              option_label(spec, scan->uses[i] == OPTION_LONG).text,
                              is_command_line ? "to a rule in the config file"
                                              : "on the command line: it is for the whole process");
    }
    return true;
}
