/* The forms of the command line. They exist only here: each is a pair of endpoints, a policy for
 * their end, and a job. */
#ifndef CLI_MODE_H
#define CLI_MODE_H

#include "connection/rule.h"

enum mode {
    MODE_CONNECT,
    MODE_LISTEN,
    MODE_ECHO,
    MODE_RELAY,
    MODE_EXEC,
    MODE_CHECK,
    MODE_DIAL_RELAY,
    MODE_DIAL_EXEC,
};

static inline bool mode_serves(enum mode mode)
{
    return mode == MODE_ECHO || mode == MODE_RELAY || mode == MODE_EXEC;
}

/* Relay and exec without -l. */
static inline bool mode_dials_out(enum mode mode)
{
    return mode == MODE_DIAL_RELAY || mode == MODE_DIAL_EXEC;
}

static inline bool mode_relays(enum mode mode)
{
    return mode == MODE_RELAY || mode == MODE_DIAL_RELAY;
}

static inline bool mode_execs(enum mode mode)
{
    return mode == MODE_EXEC || mode == MODE_DIAL_EXEC;
}

static inline bool mode_listens(enum mode mode)
{
    return mode == MODE_LISTEN || mode_serves(mode);
}

/* For a valid rule with the addresses as they were written: those to connect to are its targets. */
bool mode_build_rule(enum mode mode, struct rule *rule, struct fault *fault);

const struct job_ops *mode_job(enum mode mode, const struct rule *rule);

/* For a rule whose addresses are parsed: whether any is tunnel://, and whether it listens on one.
 */
bool mode_has_tunnel(const struct rule *rule);
bool mode_is_agent(enum mode mode, const struct rule *rule);

#endif
