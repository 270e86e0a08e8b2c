#include "cli/cli.h"

#include <errno.h>
#include <stdlib.h>

#include "cli/address_words.h"
#include "cli/config_file.h"
#include "cli/operands.h"
#include "cli/redact.h"
#include "cli/validate.h"

/* The rule gets the options also after a failure, since it frees their lists. */
static bool scan_rule(struct rule *rule, struct scan *scan, struct fault *fault)
{
    const bool scanned = scan_words(scan, rule->words, &rule->options, fault);
    const struct settings *settings = &scan->settings;
    struct rule_options *options = &rule->options;

    *options = settings->rule;
    options->net.family = settings->ipv4 ? AF_INET : settings->ipv6 ? AF_INET6 : AF_UNSPEC;
    options->balance = settings->balance == 1 ? BALANCE_ROUND_ROBIN : BALANCE_FAILOVER;
    options->send_proxy = settings->send_proxy == UNSET ? PROXY_NO_HEADER
                          : settings->send_proxy == 0   ? PROXY_V1
                                                        : PROXY_V2;
    return scanned;
}

static bool supply_password(struct cli *cli, struct proxy_options *proxy, struct fault *fault)
{
    if (proxy->user == NULL || proxy->kind == PROXY_NONE || proxy->kind == PROXY_SOCKS4)
        return true;
    proxy->password = cli->password.text;
    return password_obtain(&cli->password, proxy->user, !cli->has_loaded, fault);
}

/* ncat's -i is an idle timeout. A config file that has it keeps loading. */
static bool check_line_delay(const struct scan *scan, struct rule_set *set, const struct rule *rule,
                             struct fault *fault)
{
    struct fault notice;

    if (rule->options.line_delay == UNSET ||
        !(mode_serves(scan->mode) || mode_dials_out(scan->mode)))
        return true;
    fault_record(&notice, STATUS_USAGE, 0,
                 "%s paces the lines of stdin, and has no effect in echo, relay and exec: for "
                 "ncat's -i, use --idle-timeout",
                 scan_label(scan, "line-delay").text);
    if (rule->line == 0) {
        *fault = notice;
        return false;
    }
    if (set->notice[0] == '\0') {
        rule_blame(set, rule, &notice);
        memcpy(set->notice, notice.text, sizeof notice.text);
    }
    return true;
}

static bool parse_rule(struct cli *cli, struct rule_set *set, struct rule *rule,
                       struct fault *fault)
{
    const bool is_in_file = rule->line != 0;
    struct scan scan;

    if (!scan_rule(rule, &scan, fault) || (is_in_file && !validate_places(&scan, false, fault)) ||
        !validate_pairs(&scan, fault))
        return false;
    if (is_in_file && !scan.settings.listen && !operands_name_a_mode(&scan))
        return FAIL_USAGE(
            fault,
            "'%.200s': a rule is -l ADDRESS and echo, relay or exec, or ADDRESS and relay or exec",
            scan.operand_count > 0 ? scan.operands[0] : rule->words[1]);
    if (!operands_parse(rule, &scan, fault))
        return false;
    rule->options.redials = mode_dials_out(scan.mode) && (is_in_file || rule->options.keep_open);
    if (is_in_file && !mode_serves(scan.mode) && !rule->options.redials)
        return FAIL_USAGE(fault, "'%s' needs echo, relay or exec after it",
                          address_name(&rule->left.address).text);
    rule->options.tap.pcap = cli->server.pcap != NULL;
    if (!cli->has_loaded && rule->options.net.debug && !sockets_may_debug())
        return FAIL_ERRNO(fault, STATUS_REFUSED, errno, "-D: can't set SO_DEBUG");
    if (!cli->has_loaded) {
        cli->server.job = mode_job(scan.mode, rule);
        cli->command = scan.mode == MODE_CHECK ? rule->command : NULL;
    }
    return validate_rule(&scan, rule, fault) && check_line_delay(&scan, set, rule, fault) &&
           supply_password(cli, &rule->options.proxy, fault) &&
           mode_build_rule(scan.mode, rule, fault);
}

static bool add_rule(struct cli *cli, struct rule_set *set, struct rule *rule, unsigned long line,
                     struct fault *fault)
{
    if (rule == NULL || !rule_set_add(set, rule))
        return FAIL_MEMORY(fault);
    rule->line = line;
    if (!parse_rule(cli, set, rule, fault))
        return false;
    set->ports += address_port_count(&rule->left.address);
    return set->ports <= CONFIG_RULES_MAX ||
           FAIL_USAGE(fault, "too many rules: the limit is %d, and each port of a range is one",
                      CONFIG_RULES_MAX);
}

static bool read_rules(struct cli *cli, struct config_reader *reader, struct rule_set *set,
                       struct fault *fault)
{
    reader->words[0] = cli->argv[0];
    while (config_next_line(reader, fault)) {
        if (reader->count == 0)
            return true;
        if (strcmp(reader->words[1], PACKAGE_NAME) == 0)
            return FAIL_USAGE(fault, "'%s': leave the program's name out of a rule", PACKAGE_NAME);
        if (!add_rule(cli, set, rule_new(reader->count + 1, reader->words), reader->line, fault))
            return false;
    }
    return false;
}

/* An empty file is an error, or a reload in the middle of an editor's save would close it all. */
bool cli_load_file(struct cli *cli, FILE *file, struct rule_set *set, struct fault *fault)
{
    struct config_reader reader = {.file = file};

    set->file = cli->config;
    if (!read_rules(cli, &reader, set, fault))
        return FAIL_IN(fault, "%s:%lu", cli->config, reader.line);
    return set->count > 0 || FAIL_USAGE(fault, "%s has no rules", cli->config);
}

static bool load_config(struct cli *cli, struct rule_set *set, struct fault *fault)
{
    FILE *file = fopen(cli->config, "re");

    if (file == NULL)
        return FAIL_ERRNO(fault, STATUS_USAGE, errno, "can't read %s", cli->config);
    const bool loaded = cli_load_file(cli, file, set, fault);
    fclose(file);
    return loaded;
}

bool cli_load(struct cli *cli, struct rule_set *set, struct fault *fault)
{
    const bool loaded = cli->config != NULL
                            ? load_config(cli, set, fault)
                            : add_rule(cli, set, rule_new(cli->argc, cli->argv), 0, fault);

    cli->has_loaded = true;
    return loaded || redact_fault(fault);
}

static bool parse_command_line(struct cli *cli, size_t argc, char *const argv[],
                               struct fault *fault)
{
    struct scan scan;

    *cli = (struct cli){.argc = argc, .argv = argv, .own = rule_new(argc, argv)};
    if (cli->own == NULL)
        return FAIL_MEMORY(fault);
    const bool scanned = scan_rule(cli->own, &scan, fault);
    cli->request = scan.settings.help ? CLI_HELP : scan.settings.version ? CLI_VERSION : CLI_RUN;
    cli->server = scan.settings.server;
    cli->server.passphrases = password_take_for_keys(cli->key_passphrase);
    cli->log = scan.settings.log;
    cli->config = scan.settings.config;
    if (scanned && cli->server.metrics != NULL &&
        !address_words_metrics(&cli->server.metrics_address, cli->server.metrics, fault))
        return false;
    if (!scanned || cli->config == NULL || cli->request != CLI_RUN)
        return scanned;
    const char *surplus = scan.operand_count > 0 ? scan.operands[0]
                          : scan.command != NULL ? "--"
                                                 : NULL;
    return validate_places(&scan, true, fault) &&
           (surplus == NULL ||
            FAIL_USAGE(fault, "unexpected word '%.200s': with --config, the rules are in the file",
                       surplus));
}

bool cli_parse(struct cli *cli, size_t argc, char *const argv[], struct fault *fault)
{
    return parse_command_line(cli, argc, argv, fault) || redact_fault(fault);
}

void cli_destroy(struct cli *cli)
{
    rule_release(cli->own);
}
