/* What one command line, or one line of a config file, asks for. Once prepared it never changes,
 * but for its atomic members, and any thread may hold a reference. */
#ifndef CONNECTION_RULE_H
#define CONNECTION_RULE_H

#include "net/listener.h"
#include "transport/opening.h"

enum mode { MODE_CONNECT, MODE_LISTEN, MODE_ECHO, MODE_RELAY, MODE_EXEC, MODE_CHECK };
enum balance { BALANCE_FAILOVER, BALANCE_ROUND_ROBIN };

enum { RULE_TARGETS_MAX = 64 }; /* of a relay */

/* Durations and numbers are UNSET unless the user gave them. */
struct rule_options {
    struct net_options net;
    struct proxy_options proxy;
    struct tls_options tls;
    struct access access;
    usec timeout; /* -w */
    usec connect_timeout;
    usec idle_timeout;
    int64_t rate;
    bool hexdump;
    struct bytes send; /* data is NULL unless given */
    struct bytes expect;
    /* Connect and listen. */
    usec quit_after;
    usec line_delay;
    int64_t receive_limit;
    bool keep_open;
    bool half_close;
    bool no_stdin;
    bool await_input;
    bool crlf;
    bool lines;
    bool progress;
    /* Echo, relay and exec. */
    int64_t max_conns;
    enum balance balance;
    enum proxy_version send_proxy;
    bool accept_proxy;
    /* Checks. */
    usec wait;
    usec interval;
    usec hold;
    usec min_validity;
    bool any;
    bool closed;
    bool is_silent; /* about failed checks, as nc is */
};

struct target {
    struct address address;
    struct tls_context *tls;
    _Atomic usec down_until; /* 0 while it is thought to be up */
};

struct rule {
    atomic_uint references;
    char **words;       /* one allocation, which the strings below point into */
    unsigned long line; /* in the config file, or 0 */
    enum mode mode;
    struct rule_options options;
    struct address listen;
    struct target *targets;
    size_t target_count;
    char **command;   /* ends in NULL; or NULL */
    atomic_uint turn; /* of round-robin */
    /* Set by prepare_rules. */
    struct ip_list hosts; /* to listen on */
    struct ip_list sources;
    const char *secret; /* why a bare port listens on loopback only, or NULL */
    bool is_unsure;     /* of that, since a target's name did not resolve */
    struct tls_context *server_tls;
};

struct rule_set {
    struct rule **rules;
    size_t count;
    const char *file; /* or NULL */
};

/* With no option given, and a copy of the words that ends in NULL. NULL when memory is short. */
struct rule *rule_new(size_t count, char *const words[]);
struct rule *rule_retain(struct rule *rule);
void rule_release(struct rule *rule);

/* Takes over the reference, also when memory is short. */
bool rule_set_add(struct rule_set *set, struct rule *rule);
void rule_set_clear(struct rule_set *set);

/* Puts the rule's file and line in front of the cause, if it has them. Always false. */
bool rule_blame(const struct rule_set *set, const struct rule *rule, struct fault *fault);

/* The shorter of --connect-timeout and -w, or the fallback where neither limits a connect. */
usec rule_connect_timeout(const struct rule *rule, usec fallback);

/* Likewise of --idle-timeout and -w. */
usec rule_idle_timeout(const struct rule *rule, usec fallback);

struct route rule_route(const struct rule *rule, const struct target *target);
struct listener_request rule_listener(const struct rule *rule);

/* Adds the layers of --rate and --hexdump to the stream of a peer, or of the given client. */
bool rule_wrap_peer(const struct rule *rule, struct stream **stream, struct log *log,
                    const union ip *client);

/* Adds the layer of --rate to what feeds a peer. */
bool rule_wrap_source(const struct rule *rule, struct stream **stream);

#define DEFAULT_CONNECT_TIMEOUT (30 * SECOND)

static inline bool mode_serves(enum mode mode)
{
    return mode == MODE_ECHO || mode == MODE_RELAY || mode == MODE_EXEC;
}

static inline bool mode_listens(enum mode mode)
{
    return mode == MODE_LISTEN || mode_serves(mode);
}

#endif
