#include "cli/mode.h"

#include <stdlib.h>
#include <unistd.h>

#include "check/check.h"
#include "io/datagram.h"
#include "layer/layer.h"

#define DATAGRAM_WAIT SECOND

/* A TLS server writes tickets and alerts unasked. Leaving at once would answer them with a reset,
 * which costs it what it has not read yet, and hide a refusal of our certificate. */
#define TLS_LINGER SECOND

/* A command or a device that takes none of the bytes before a reset might otherwise be held for
 * ever. */
#define LOCAL_RESET_PATIENCE (10 * SECOND)

/* A device has no EOF. Once the other side has ended, it has this long to answer. */
#define DEVICE_QUIET_TIME SECOND

const struct job_ops *mode_job(enum mode mode, const struct rule *rule)
{
    if (rule->options.passes_socket)
        return &pass_socket_job;
    if (mode_serves(mode) || rule->options.redials)
        return &serve_job;
    return mode == MODE_CHECK ? &check_job : &single_job;
}

/* The right side of the modes that name none. */
static bool imply_target(enum mode mode, struct rule *rule, struct fault *fault)
{
    static const enum address_kind kinds[] = {[MODE_CONNECT] = ADDRESS_STDIO,
                                              [MODE_LISTEN] = ADDRESS_STDIO,
                                              [MODE_ECHO] = ADDRESS_ECHO,
                                              [MODE_EXEC] = ADDRESS_COMMAND,
                                              [MODE_DIAL_EXEC] = ADDRESS_COMMAND};

    if (mode == MODE_CONNECT)
        rule->left.address = rule->targets[0].address;
    free(rule->targets);
    rule->targets = calloc(1, sizeof *rule->targets);
    rule->target_count = rule->targets != NULL;
    if (rule->targets == NULL)
        return FAIL_MEMORY(fault);
    rule->targets[0].address.kind = kinds[mode];
    rule->targets[0].command = rule->command;
    return true;
}

static void complete_endpoint(enum mode mode, const struct rule *rule, struct endpoint *endpoint)
{
    endpoint->transport = transport_of(&endpoint->address);
    endpoint->options = &rule->options;
    endpoint->is_left = endpoint == &rule->left;
    endpoint->listens = endpoint->is_left && mode_listens(mode);
    endpoint->is_shared = mode_serves(mode);
    endpoint->is_reused = mode_serves(mode) || rule->options.redials;
    endpoint->takes_any_port =
        mode == MODE_DIAL_RELAY && !endpoint->is_left && rule->left.address.kind == ADDRESS_HOST;
    endpoint->is_checked = mode == MODE_CHECK;
    layer_choose(endpoint);
}

static struct end_policy policy_for_serving(enum mode mode, const struct rule *rule)
{
    const bool has_local_side = mode_execs(mode) || rule_has_device(rule);
    /* A peer's EOF most likely means that it has gone, and what is not sent to it can wait. */
    const bool saves_input = rule->options.redials && (rule->left.transport->keeps_input ||
                                                       rule->targets[0].transport->keeps_input);

    return (struct end_policy){
        .bridge = {.in_eof = PUMP_EOF_PASS,
                   .out_eof = PUMP_EOF_PASS,
                   .idle_timeout = rule_idle_timeout(rule, FOREVER),
                   .quiet_time = saves_input ? 0 : DEVICE_QUIET_TIME,
                   .reset_patience = has_local_side ? LOCAL_RESET_PATIENCE : FOREVER}};
}

static bool quits_at_once(const struct rule_options *options)
{
    return options->timeout == 0 || options->quit_after == 0 || options->raw;
}

static usec choose_quit_after(enum mode mode, const struct rule *rule)
{
    const struct rule_options *options = &rule->options;

    if (quits_at_once(options))
        return rule->left.address.protocol == PROTOCOL_TLS ? TLS_LINGER : 0;
    if (options->quit_after != UNSET)
        return options->quit_after;
    return rule->left.transport->keeps_messages && mode == MODE_CONNECT && options->timeout == UNSET
               ? DATAGRAM_WAIT
               : FOREVER;
}

static enum pump_eof choose_stdin_eof(enum mode mode, const struct rule *rule)
{
    if (rule->options.half_close || choose_quit_after(mode, rule) != FOREVER)
        return PUMP_EOF_PASS;
    if (mode == MODE_LISTEN)
        return PUMP_EOF_PASS_AFTER_DATA;
    if (!rule->options.no_stdin && isatty(STDIN_FILENO))
        return PUMP_EOF_PASS;
    return rule->left.transport->is_device ? PUMP_EOF_PASS_AFTER_DATA : PUMP_EOF_KEEP;
}

static struct end_policy policy_for_stdio(enum mode mode, const struct rule *rule)
{
    const struct rule_options *options = &rule->options;
    const enum pump_eof stdin_eof = choose_stdin_eof(mode, rule);
    const usec quit_after = choose_quit_after(mode, rule);
    const usec silence_limit = options->timeout > 0 ? options->timeout : FOREVER;

    return (struct end_policy){
        .bridge = {.in_eof = options->keep_open ? PUMP_EOF_KEEP : PUMP_EOF_PASS,
                   .out_eof = stdin_eof,
                   .idle_timeout = options->idle_timeout != UNSET ? options->idle_timeout : FOREVER,
                   .quiet_time =
                       usec_min(quit_after, silence_limit) == FOREVER ? DEVICE_QUIET_TIME : FOREVER,
                   .reset_patience = FOREVER,
                   .lets_peer_leave = true},
        .may_leave = true,
        .silence_limit = silence_limit,
        .quit_after = quit_after,
        .quits_at_once = quits_at_once(options),
        .awaits_input = options->await_input || (mode == MODE_CONNECT && !options->raw &&
                                                 (options->half_close || quit_after != FOREVER)),
        .serves_in_turn = options->keep_open,
        .hints = stdin_eof == PUMP_EOF_KEEP && silence_limit == FOREVER};
}

/* The key is the tunnel's alone, and so is the proxy of an agent. */
static void give_to_tunnel(enum mode mode, struct rule *rule)
{
    struct rule_options *options = &rule->options;

    options->tunnel.psk = options->tls.psk;
    options->tls.psk = NULL;
    if (mode_is_agent(mode, rule)) {
        options->tunnel.proxy = options->proxy;
        options->proxy = (struct proxy_options){.kind = PROXY_NONE};
    }
}

bool mode_has_tunnel(const struct rule *rule)
{
    bool found = false;

    for (size_t i = 0; i <= rule->target_count; i++)
        found |= transport_of(&rule_endpoint(rule, i)->address)->is_reversed;
    return found;
}

bool mode_is_agent(enum mode mode, const struct rule *rule)
{
    return mode_listens(mode) && transport_of(&rule->left.address)->is_reversed;
}

bool mode_build_rule(enum mode mode, struct rule *rule, struct fault *fault)
{
    struct rule_options *options = &rule->options;
    const bool has_stdio = mode == MODE_CONNECT || mode == MODE_LISTEN;

    if (!mode_relays(mode) && mode != MODE_CHECK && !imply_target(mode, rule, fault))
        return false;
    options->needs_destination = options->send_proxy != PROXY_NO_HEADER || mode_has_tunnel(rule);
    if (mode_has_tunnel(rule))
        give_to_tunnel(mode, rule);
    options->net.hears_everyone = options->keep_open && mode == MODE_CONNECT;
    /* As in nc, these are accepted where they have no effect. */
    options->keep_open &= mode == MODE_LISTEN;
    if (mode_serves(mode) || mode_dials_out(mode))
        options->receive_limit = UNSET;
    /* The bridge moves bytes, so datagrams cross it as frames even if both sides have them. */
    if (mode == MODE_DIAL_RELAY && options->framing == FRAMING_NONE &&
        address_is_datagram(&rule->left.address))
        options->framing = FRAMING_LENGTH;
    options->rate_unit =
        address_is_datagram(&rule->left.address) && options->framing == FRAMING_NONE
            ? DATAGRAM_SIZE_MAX
            : 1;
    for (size_t i = 0; i < rule->target_count; i++) {
        complete_endpoint(mode, rule, &rule->targets[i]);
        if (rule->targets[i].transport->is_exclusive)
            options->max_conns = 1;
    }
    if (mode == MODE_CHECK)
        return true;
    complete_endpoint(mode, rule, &rule->left);
    rule->end_policy = has_stdio ? policy_for_stdio(mode, rule) : policy_for_serving(mode, rule);
    return true;
}
