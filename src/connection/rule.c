#include "connection/rule.h"

#include <stdlib.h>

#include "util/array.h"
#include "util/digest.h"

/* A service that is starting is most likely to come up at once. */
#define EAGER_FOR SECOND
#define EAGER_INTERVAL (20 * MILLISECOND)
#define WAIT_INTERVAL (250 * MILLISECOND)

static const struct rule_options no_options = {
    .net = {.family = AF_UNSPEC,
            .source_port = UNSET,
            .tos = UNSET,
            .ttl = UNSET,
            .min_ttl = UNSET,
            .receive_buffer = UNSET,
            .send_buffer = UNSET,
            .unix_mode = UNSET,
            .keepalive = 30 * SECOND},
    .timeout = UNSET,
    .connect_timeout = UNSET,
    .idle_timeout = UNSET,
    .rate = UNSET,
    .quit_after = UNSET,
    .line_delay = UNSET,
    .receive_limit = UNSET,
    .max_conns = UNSET,
    .wait = UNSET,
    .interval = UNSET,
    .repeat = UNSET,
    .hold = UNSET,
    .min_validity = UNSET,
};

static char **copy_words(size_t count, char *const words[])
{
    size_t size = (count + 1) * sizeof *words;

    for (size_t i = 0; i < count; i++)
        size += strlen(words[i]) + 1;
    void *block = calloc(1, size);
    char **copies = block;
    if (block == NULL)
        return NULL;
    char *next = (char *)block + (count + 1) * sizeof *words;
    for (size_t i = 0; i < count; i++) {
        copies[i] = next;
        next = stpcpy(next, words[i]) + 1;
    }
    return copies;
}

struct rule *rule_new(size_t count, char *const words[])
{
    struct rule *rule = malloc(sizeof *rule);

    if (rule == NULL)
        return NULL;
    *rule =
        (struct rule){.references = 1, .words = copy_words(count, words), .options = no_options};
    rule->digest = DIGEST_START;
    for (size_t i = 0; i < count; i++)
        rule->digest = digest_add(rule->digest, words[i], strlen(words[i]) + 1);
    if (rule->words != NULL)
        return rule;
    free(rule);
    return NULL;
}

struct rule *rule_retain(struct rule *rule)
{
    rule->references++;
    return rule;
}

static void release_endpoint(struct endpoint *endpoint)
{
    tls_context_free(endpoint->tls);
    if (endpoint->state != NULL)
        endpoint->transport->release(endpoint);
}

static void release_parts(struct rule *rule)
{
    for (size_t i = 0; i < rule->target_count; i++)
        release_endpoint(&rule->targets[i]);
    release_endpoint(&rule->left);
    free(rule->options.access.allow.items);
    free(rule->options.access.deny.items);
    free(rule->options.headers.items);
    free(rule->options.sni.items);
    free(rule->options.tls.own.items);
    free(rule->words);
}

void rule_release(struct rule *rule)
{
    while (rule != NULL && --rule->references == 0) {
        struct rule *range = rule->range;

        if (range == NULL)
            release_parts(rule);
        free(rule->targets);
        free(rule->routes);
        free(rule);
        rule = range;
    }
}

bool rule_set_add(struct rule_set *set, struct rule *rule)
{
    struct rule **rules = array_make_room(set->rules, set->count, sizeof(struct rule *));

    if (rules == NULL) {
        rule_release(rule);
        return false;
    }
    set->rules = rules;
    rule->leader = set->count;
    rules[set->count++] = rule;
    return true;
}

void rule_set_clear(struct rule_set *set)
{
    while (set->count > 0)
        rule_release(set->rules[--set->count]);
    free(set->rules);
    set->rules = NULL;
}

bool rule_blame(const struct rule_set *set, const struct rule *rule, struct fault *fault)
{
    return set->file != NULL && FAIL_IN(fault, "%s:%lu", set->file, rule->line);
}

/* -w 0 means "send and leave", and limits nothing. */
static usec limit_with_w(const struct rule *rule, usec own, usec fallback)
{
    const usec timeout = rule->options.timeout;

    if (timeout <= 0)
        return own != UNSET ? own : fallback;
    return own != UNSET ? usec_min(own, timeout) : timeout;
}

usec rule_connect_timeout(const struct rule *rule, usec fallback)
{
    return limit_with_w(rule, rule->options.connect_timeout, fallback);
}

/* The clients that a relay holds may be thousands, and are never eager. */
usec rule_wait_interval(const struct rule *rule, usec waited)
{
    const usec interval = rule->options.interval != UNSET ? rule->options.interval : WAIT_INTERVAL;

    return waited < EAGER_FOR && !rule->left.is_shared ? usec_min(EAGER_INTERVAL, interval)
                                                       : interval;
}

usec rule_lookup_timeout(const struct rule *rule)
{
    return rule_connect_timeout(rule, DEFAULT_CONNECT_TIMEOUT);
}

usec rule_idle_timeout(const struct rule *rule, usec fallback)
{
    return limit_with_w(rule, rule->options.idle_timeout, fallback);
}
