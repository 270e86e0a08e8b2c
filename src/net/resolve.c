#include "net/resolve.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

#include "util/address.h"
#include "util/thread.h"

#define FRESH_FOR SECOND

/* Until its task runs, it belongs to its thread, and the loop touches only the two lists. */
struct question {
    struct list node;
    struct list lookups;
    struct task task;
    struct mailbox *mailbox;
    usec fresh_until; /* FOREVER until it is answered */
    struct net_options options;
    char host[ADDRESS_HOST_SIZE];
    struct ip_list answer;
    struct fault fault;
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

bool resolve_now(const char *host, const struct net_options *options, struct ip_list *answer,
                 struct fault *fault)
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
    if (result != 0)
        return FAIL(fault, STATUS_LOOKUP, "can't look up %s%s: %s", host,
                    options->numeric ? " with -n" : "",
                    result == EAI_SYSTEM ? strerror(errno) : gai_strerror(result));
    interleave(infos, answer);
    freeaddrinfo(infos);
    return answer->count > 0 || FAIL(fault, STATUS_LOOKUP, "%s has no IP address", host);
}

static void deliver(const struct question *question, struct lookup *lookup)
{
    lookup->answer = question->answer;
    if (question->answer.count == 0)
        *lookup->fault = question->fault;
    lookup->done(lookup);
}

static void on_answer(struct task *task)
{
    struct question *question = CONTAINER_OF(task, struct question, task);
    const bool kept = question->answer.count > 0 && !list_is_empty(&question->node);

    if (!kept)
        list_remove(&question->node);
    while (!list_is_empty(&question->lookups)) {
        struct lookup *lookup = CONTAINER_OF(question->lookups.next, struct lookup, node);

        lookup_cancel(lookup);
        deliver(question, lookup);
    }
    question->fresh_until = clock_now() + FRESH_FOR;
    if (!kept)
        free(question);
}

static void *find_answer(void *data)
{
    struct question *question = data;
    struct mailbox *mailbox = question->mailbox;

    resolve_now(question->host, &question->options, &question->answer, &question->fault);
    if (!mailbox_post(mailbox, &question->task))
        free(question);
    mailbox_release(mailbox);
    return NULL;
}

static struct question *ask(struct resolver *resolver, const char *host, int family)
{
    struct question *question = malloc(sizeof *question);

    if (question == NULL)
        return NULL;
    *question = (struct question){.mailbox = mailbox_retain(resolver->loop->mailbox),
                                  .fresh_until = FOREVER,
                                  .options.family = family};
    memcpy(question->host, host, strnlen(host, sizeof question->host - 1));
    list_init(&question->lookups);
    task_init(&question->task, on_answer);
    if (thread_start(NULL, find_answer, question)) {
        list_append(&resolver->questions, &question->node);
        return question;
    }
    mailbox_release(question->mailbox);
    free(question);
    return NULL;
}

/* Clears out stale answers on its way. */
static struct question *find_question(struct resolver *resolver, const char *host, int family)
{
    const usec now = clock_now();

    LIST_EACH (node, &resolver->questions) {
        struct question *question = CONTAINER_OF(node, struct question, node);

        if (question->fresh_until < now) {
            list_remove(node);
            free(question);
        } else if (question->options.family == family && strcmp(question->host, host) == 0) {
            return question;
        }
    }
    return ask(resolver, host, family);
}

void resolver_init(struct resolver *resolver, struct loop *loop)
{
    resolver->loop = loop;
    list_init(&resolver->questions);
}

void resolver_destroy(struct resolver *resolver)
{
    LIST_EACH (node, &resolver->questions) {
        struct question *question = CONTAINER_OF(node, struct question, node);

        list_remove(node);
        if (question->fresh_until != FOREVER)
            free(question);
    }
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
    struct question *question = find_question(resolver, host, options->family);
    if (question == NULL) {
        fault_record(lookup->fault, STATUS_LOOKUP, errno, "can't look up %s", host);
        lookup->done(lookup);
    } else if (question->fresh_until == FOREVER) {
        list_append(&question->lookups, &lookup->node);
    } else {
        deliver(question, lookup);
    }
}
