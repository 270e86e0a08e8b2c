#include "net/resolve.h"

#include <errno.h>
#include <netdb.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "util/address.h"
#include "util/thread.h"

/* How long a lookup waits for the resolver while there is an earlier answer. */
#define PATIENCE (250 * MILLISECOND)

/* Until its task runs, its thread writes the result, and the loop touches only the rest. */
struct question {
    struct name_key key;
    struct resolver *resolver; /* NULL once that is gone */
    struct list lookups;
    struct timer patience;
    struct task task;
    struct mailbox *mailbox;
    /* The result. */
    struct ip_list answer;
    struct fault fault;
    bool is_temporary; /* the failure says nothing about the name */
};

static void add_address(struct ip_list *list, const struct addrinfo *info)
{
    union ip ip;

    memset(&ip, 0, sizeof ip);
    memcpy(&ip, info->ai_addr, size_min(info->ai_addrlen, sizeof ip));
    for (size_t i = 0; i < list->count; i++) {
        if (ip_same_host(&list->items[i], &ip))
            return;
    }
    if (list->count < IP_LIST_MAX && ip_is_set(&ip))
        list->items[list->count++] = ip;
}

/* So that a family that is broken as a whole holds up only one attempt. */
static void interleave(const struct addrinfo *infos, struct ip_list *answer)
{
    struct ip_list families[2] = {{0}, {0}};

    for (const struct addrinfo *info = infos; info != NULL; info = info->ai_next)
        add_address(&families[info->ai_family != infos->ai_family], info);
    for (size_t i = 0; i / 2 < IP_LIST_MAX && answer->count < IP_LIST_MAX; i++) {
        if (i / 2 < families[i % 2].count)
            answer->items[answer->count++] = families[i % 2].items[i / 2];
    }
}

static bool take_literally(const char *host, int family, struct ip_list *answer)
{
    union ip *ip = &answer->items[0];

    answer->count = ip_parse(ip, host) && (family == AF_UNSPEC || family == ip->any.sa_family);
    return answer->count > 0;
}

static bool resolve(const char *host, const struct net_options *options, struct ip_list *answer,
                    struct fault *fault, bool *is_temporary)
{
    const struct addrinfo hints = {.ai_family = options->family,
                                   .ai_socktype = SOCK_STREAM,
                                   .ai_flags = options->numeric ? AI_NUMERICHOST : 0};
    struct addrinfo *infos = NULL;
    union ip literal;

    if (take_literally(host, options->family, answer))
        return true;
    if (ip_parse(&literal, host))
        return FAIL(fault, STATUS_LOOKUP, "%s is not an IPv%d address", host,
                    options->family == AF_INET ? 4 : 6);
    const int result = getaddrinfo(host, NULL, &hints, &infos);
    *is_temporary =
        result == EAI_AGAIN || result == EAI_FAIL || result == EAI_SYSTEM || result == EAI_MEMORY;
    if (result != 0)
        return FAIL(fault, STATUS_LOOKUP, "can't look up %s%s: %s", host,
                    options->numeric ? " with -n" : "",
                    result == EAI_SYSTEM ? strerror(errno) : gai_strerror(result));
    interleave(infos, answer);
    freeaddrinfo(infos);
    return answer->count > 0 || FAIL(fault, STATUS_LOOKUP, "%s has no IP address", host);
}

bool resolve_now(const char *host, const struct net_options *options, struct ip_list *answer,
                 struct fault *fault)
{
    return resolve(host, options, answer, fault, &(bool){false});
}

static void deliver(struct question *question, const struct ip_list *answer)
{
    while (!list_is_empty(&question->lookups)) {
        struct lookup *lookup = CONTAINER_OF(question->lookups.next, struct lookup, node);

        lookup_cancel(lookup);
        lookup->answer = *answer;
        if (answer->count == 0)
            *lookup->fault = question->fault;
        lookup->done(lookup);
    }
}

static void withdraw(struct question *question)
{
    timer_stop(&question->patience);
    tdelete(question, &question->resolver->questions, name_key_compare);
    question->resolver = NULL;
}

/* After a temporary failure the earlier answer is fresh again, which spares a failing resolver. */
static void on_answer(struct task *task)
{
    struct question *question = CONTAINER_OF(task, struct question, task);

    if (question->resolver != NULL) {
        struct name_cache *cache = question->resolver->cache;

        withdraw(question);
        if (!question->is_temporary ||
            name_cache_get(cache, &question->key, &question->answer) == NAME_STALE)
            name_cache_put(cache, &question->key, &question->answer);
        deliver(question, &question->answer);
    }
    free(question);
}

static void on_overdue(struct timer *timer)
{
    struct question *question = CONTAINER_OF(timer, struct question, patience);
    struct ip_list earlier;

    if (name_cache_get(question->resolver->cache, &question->key, &earlier) != NAME_UNKNOWN)
        deliver(question, &earlier);
}

static void *find_answer(void *data)
{
    struct question *question = data;
    struct mailbox *mailbox = question->mailbox;

    resolve(question->key.host, &(struct net_options){.family = question->key.family},
            &question->answer, &question->fault, &question->is_temporary);
    if (!mailbox_post(mailbox, &question->task))
        free(question);
    mailbox_release(mailbox);
    return NULL;
}

/* The question that is under way for the name, or a new one. NULL with errno set on failure. */
static struct question *ask(struct resolver *resolver, const struct name_key *key)
{
    struct question *const *found = tfind(key, &resolver->questions, name_key_compare);

    if (found != NULL)
        return *found;
    struct question *question = malloc(sizeof *question);
    if (question == NULL)
        return NULL;
    *question = (struct question){
        .key = *key, .resolver = resolver, .mailbox = mailbox_retain(resolver->loop->mailbox)};
    list_init(&question->lookups);
    task_init(&question->task, on_answer);
    timer_init(&question->patience, &resolver->loop->timers, on_overdue);
    timer_start_deadline(&question->patience, PATIENCE);
    if (tsearch(question, &resolver->questions, name_key_compare) != NULL &&
        thread_start(NULL, find_answer, question))
        return question;
    withdraw(question);
    mailbox_release(question->mailbox);
    free(question);
    return NULL;
}

void resolver_init(struct resolver *resolver, struct loop *loop)
{
    *resolver = (struct resolver){.loop = loop, .cache = &resolver->own_cache};
    name_cache_init(&resolver->own_cache);
}

/* A node of the tree, such as its root, starts with the pointer to its item. */
void resolver_destroy(struct resolver *resolver)
{
    while (resolver->questions != NULL)
        withdraw(*(struct question **)resolver->questions);
    name_cache_destroy(&resolver->own_cache);
}

void lookup_init(struct lookup *lookup, struct fault *fault, void (*done)(struct lookup *lookup))
{
    list_init(&lookup->node);
    lookup->answer.count = 0;
    lookup->fault = fault;
    lookup->done = done;
}

void lookup_start(struct lookup *lookup, struct resolver *resolver, const char *host,
                  const struct net_options *options)
{
    union ip literal;

    if (options->numeric || ip_parse(&literal, host)) {
        resolve_now(host, options, &lookup->answer, lookup->fault);
        lookup->done(lookup);
        return;
    }
    const struct name_key key = name_key_make(host, options->family);
    const enum name_state state = name_cache_get(resolver->cache, &key, &lookup->answer);
    struct question *question = state != NAME_FRESH ? ask(resolver, &key) : NULL;
    if (question != NULL && (state == NAME_UNKNOWN || timer_is_running(&question->patience))) {
        lookup->answer.count = 0;
        list_append(&question->lookups, &lookup->node);
        return;
    }
    if (state == NAME_UNKNOWN)
        fault_record(lookup->fault, STATUS_LOOKUP, errno, "can't look up %s", host);
    lookup->done(lookup);
}
