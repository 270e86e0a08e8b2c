/* What connections and checks rely on in every rule that is accepted. Rules are parsed here, never
 * run. */
#ifndef FUZZ_RULES_H
#define FUZZ_RULES_H

#include "addresses.h"
#include "cli/cli.h"
#include "util/matcher.h"

/* With a password at hand, nobody is asked for one. */
static inline bool parse_words(struct cli *cli, size_t count, char *const words[],
                               struct fault *fault)
{
    const bool parsed = cli_parse(cli, count, words, fault);

    cli->password = (struct password){.is_set = true, .text = "secret"};
    return parsed;
}

static inline void check_proxy(const struct proxy_options *proxy)
{
    if (proxy->kind == PROXY_NONE)
        return;
    REQUIRE(proxy->address.protocol == PROTOCOL_STREAM);
    REQUIRE(proxy->address.kind == ADDRESS_UNIX || proxy->address.port != 0);
    if (proxy->user != NULL)
        REQUIRE(strlen(proxy->user) <= PROXY_CREDENTIAL_MAX &&
                (proxy->kind == PROXY_SOCKS4 || proxy->password != NULL));
}

static inline void check_endpoint(const struct endpoint *endpoint)
{
    const enum address_kind kind = endpoint->address.kind;

    REQUIRE(endpoint->transport != NULL);
    REQUIRE(endpoint->listens ? endpoint->transport->listen != NULL
                              : endpoint->transport->open != NULL);
    REQUIRE((endpoint->command != NULL) == (kind == ADDRESS_COMMAND));
    if (endpoint->transport->name == NULL)
        check_address(&endpoint->address, endpoint->listens      ? ROLE_LISTENING
                                          : endpoint->is_checked ? ROLE_CHECKED
                                                                 : ROLE_TARGET);
}

static inline void check_sides(const struct rule *rule)
{
    const bool is_check = rule->left.transport == NULL;

    REQUIRE(rule->target_count > 0 && (is_check || rule->target_count <= RULE_TARGETS_MAX));
    if (!is_check)
        check_endpoint(&rule->left);
    for (size_t i = 0; i < rule->target_count; i++) {
        const struct endpoint *target = &rule->targets[i];

        check_endpoint(target);
        REQUIRE(is_check || address_port_count(&target->address) == 1 ||
                address_port_count(&target->address) == address_port_count(&rule->left.address));
        if (!is_check && target->transport->name == NULL)
            REQUIRE(rule->options.framing != FRAMING_NONE ||
                    target->transport->keeps_messages == rule->left.transport->keeps_messages);
    }
}

static inline void check_rule(const struct rule *rule)
{
    const struct bytes expect = rule->options.expect;

    check_sides(rule);
    check_proxy(&rule->options.proxy);
    REQUIRE(rule->command == NULL || rule->command[0] != NULL);
    REQUIRE(expect.data == NULL || (expect.size > 0 && expect.size <= MATCHER_PATTERN_MAX));
    REQUIRE(rule->options.rate == UNSET || rule->options.rate > 0);
}

#endif
