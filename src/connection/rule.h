/* What one command line, or one line of a config file, asks for: which endpoints to join, and how
 * their connections end. Once prepared it never changes, but for its atomic members, and any
 * thread may hold a reference. */
#ifndef CONNECTION_RULE_H
#define CONNECTION_RULE_H

#include "connection/end_policy.h"
#include "transport/transport.h"

enum { RULE_TARGETS_MAX = 64 }; /* of a relay */

#define DEFAULT_CONNECT_TIMEOUT (30 * SECOND)
#define RETRIED_CONNECT_TIMEOUT (5 * SECOND) /* where another try may follow */

struct rule {
    atomic_uint references;
    char **words;       /* one allocation, which the strings below point into */
    unsigned long line; /* in the config file, or 0 */
    uint64_t digest;    /* of the words as they were written */
    struct rule_options options;
    struct endpoint left;     /* has no transport in a check */
    struct endpoint *targets; /* the right side is one of these; a check tries them all */
    size_t target_count;
    struct end_policy end_policy;
    char **command;     /* ends in NULL; or NULL */
    atomic_uint turn;   /* of round-robin */
    long range_clients; /* of a range, on all its ports; the budget's lock guards it */
    /* Set by prepare_rules. */
    /* For one port of a range, the rule as it was written, which owns all but the list of targets
     * and the routes; or NULL. */
    struct rule *range;
    struct ip_list hosts; /* to listen on */
    struct ip_list sources;
    const char *privacy;   /* why a bare port listens on loopback only, or NULL */
    bool is_unsure;        /* of that, since a target's name did not resolve */
    size_t leader;         /* the index in its set of the first rule of its listening address */
    size_t route;          /* its position among the rules of that address */
    struct routes *routes; /* of a leader whose clients are told apart by name; or NULL */
};

struct rule_set {
    struct rule **rules;
    size_t count;
    const char *file;             /* or NULL */
    size_t ports;                 /* the count, once each port of a range is a rule */
    char notice[FAULT_TEXT_SIZE]; /* of something in the file that is ignored; or empty */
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

/* For a lookup while the rule is prepared. */
usec rule_lookup_timeout(const struct rule *rule);

/* As rule_connect_timeout, of --idle-timeout and -w. */
usec rule_idle_timeout(const struct rule *rule, usec fallback);

/* Under --wait: from the start of one try to the start of the next. */
usec rule_wait_interval(const struct rule *rule, usec waited);

/* The left endpoint and then the targets, by index, up to target_count. */
static inline const struct endpoint *rule_endpoint(const struct rule *rule, size_t index)
{
    return index == 0 ? &rule->left : &rule->targets[index - 1];
}

/* Whether an open that fails says something of the far side, and may succeed later. */
static inline bool endpoint_can_be_down(const struct endpoint *endpoint)
{
    return endpoint->transport->cancel != NULL || endpoint->transport->is_device;
}

static inline bool rule_has_device(const struct rule *rule)
{
    return rule->left.transport->is_device || rule->targets[0].transport->is_device;
}

/* The most descriptors that one of its connections holds for long. */
static inline long rule_descriptors(const struct rule *rule)
{
    return rule->left.transport->descriptors + rule->targets[0].transport->descriptors;
}

#endif
