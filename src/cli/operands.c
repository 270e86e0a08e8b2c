#include "cli/operands.h"

#include <stdlib.h>

#include "cli/address_words.h"

static bool parse_source(struct rule *rule, const struct settings *settings, struct fault *fault)
{
    struct address source = rule->targets[0].address;

    rule->options.net.source = settings->source;
    if (settings->port == NULL)
        return true;
    if (!address_parse_port(&source, settings->port, address_words_syntax(settings, ROLE_LISTENING),
                            fault))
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
    if (!address_words_targets(
            rule, scan->mode, words,
            address_words_syntax(&scan->settings, checks ? ROLE_CHECKED : ROLE_TARGET), fault))
        return false;
    rule->options.is_like_nc = !scan->has_own_syntax && is_like_nc(rule, &scan->settings, words);
    return parse_source(rule, &scan->settings, fault);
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
    struct address_syntax syntax = address_words_syntax(settings, ROLE_TARGET);

    syntax.is_unix = false;
    if (settings->tls)
        return FAIL_USAGE(fault, "--tls doesn't say which side of a relay: write tls:// before "
                                 "the address");
    if (words.count == 0)
        return FAIL_USAGE(fault, "relay needs a target, as in relay HOST:PORT");
    if (words.count > RULE_TARGETS_MAX)
        return FAIL_USAGE(fault, "relay takes %d targets at most", RULE_TARGETS_MAX);
    if (!address_words_targets(rule, MODE_RELAY, words, syntax, fault))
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
    words = words_skip(words, place.count + (scan->mode != MODE_LISTEN));
    if (!address_words_listener(&rule->left.address, &scan->settings, place, fault) ||
        !parse_listen_source(rule, scan->mode, scan->settings.source, fault))
        return false;
    if (scan->mode == MODE_RELAY)
        return parse_relay(rule, &scan->settings, words, fault);
    if (scan->mode == MODE_EXEC)
        return parse_exec(rule, words, fault);
    return words.count == 0 || words_refuse_surplus(words.items[0], fault);
}

/* Where relay or exec follows a complete address, or 0. After a lone host they are services. A
 * faulty address counts as complete, so that its own fault is the one reported. */
static size_t find_mode_word(const struct settings *settings, struct words words)
{
    struct address address;
    struct fault ignored;
    bool lacks_port = false;

    if (words.count < 2 || settings->check)
        return 0;
    const bool is_valid =
        address_parse(&address, words.items[0], address_words_syntax(settings, ROLE_TARGET),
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
    words = words_skip(words, index + 1);
    return scan->mode == MODE_DIAL_RELAY ? parse_relay(rule, &scan->settings, words, fault)
                                         : parse_exec(rule, words, fault);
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
    return address_words_proxy(rule, &scan->settings, fault);
}
