/* What the modes rely on in every rule that is accepted. Rules are parsed here, never run. */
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

static inline void check_targets(const struct rule *rule)
{
    const size_t most = rule->mode == MODE_CHECK   ? SIZE_MAX
                        : rule->mode == MODE_RELAY ? RULE_TARGETS_MAX
                                                   : rule->mode == MODE_CONNECT;

    REQUIRE(rule->target_count <= most && (rule->target_count > 0 || most == 0));
    for (size_t i = 0; i < rule->target_count; i++) {
        const struct address *target = &rule->targets[i].address;

        check_address(target, rule->mode == MODE_CHECK ? ROLE_CHECKED : ROLE_TARGET);
        if (rule->mode == MODE_RELAY)
            REQUIRE(address_is_datagram(target) == address_is_datagram(&rule->listen));
    }
}

static inline void check_rule(const struct rule *rule)
{
    const struct bytes expect = rule->options.expect;

    if (mode_listens(rule->mode))
        check_address(&rule->listen, ROLE_LISTENING);
    check_targets(rule);
    check_proxy(&rule->options.proxy);
    REQUIRE(rule->mode == MODE_CHECK || (rule->command != NULL) == (rule->mode == MODE_EXEC));
    REQUIRE(rule->command == NULL || rule->command[0] != NULL);
    REQUIRE(expect.data == NULL || (expect.size > 0 && expect.size <= MATCHER_PATTERN_MAX));
    REQUIRE(rule->options.rate == UNSET || rule->options.rate > 0);
}

#endif
