#include "net/resolve_within.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/address.h"
#include "util/thread.h"

/* Whichever of the two threads is done with it last frees it. */
struct request {
    pthread_mutex_t lock;
    pthread_cond_t answered;
    bool is_answered;
    bool is_abandoned;
    char host[ADDRESS_HOST_SIZE];
    struct net_options options;
    bool has_passed;
    struct ip_list answer;
    struct fault fault;
};

static void free_request(struct request *request)
{
    pthread_cond_destroy(&request->answered);
    pthread_mutex_destroy(&request->lock);
    free(request);
}

static void *ask(void *data)
{
    struct request *request = data;

    request->has_passed =
        resolve_now(request->host, &request->options, &request->answer, &request->fault);
    pthread_mutex_lock(&request->lock);
    const bool is_abandoned = request->is_abandoned;
    request->is_answered = true;
    pthread_cond_signal(&request->answered);
    pthread_mutex_unlock(&request->lock);
    if (is_abandoned)
        free_request(request);
    return NULL;
}

/* NULL with errno set on failure. */
static struct request *start_request(const char *host, int family)
{
    struct request *request = calloc(1, sizeof *request);

    if (request == NULL)
        return NULL;
    pthread_mutex_init(&request->lock, NULL);
    pthread_cond_init(&request->answered, NULL);
    snprintf(request->host, sizeof request->host, "%s", host);
    request->options.family = family;
    if (thread_start(NULL, ask, request))
        return request;
    free_request(request);
    return NULL;
}

/* A condition's clock is the calendar's, which may be set meanwhile. False if it is abandoned. */
static bool await_answer(struct request *request, usec deadline)
{
    pthread_mutex_lock(&request->lock);
    while (!request->is_answered && clock_now() < deadline) {
        const usec until = clock_read(CLOCK_REALTIME) + usec_min(deadline - clock_now(), SECOND);

        pthread_cond_timedwait(&request->answered, &request->lock,
                               &(struct timespec){.tv_sec = (time_t)(until / SECOND),
                                                  .tv_nsec = (long)(until % SECOND * 1000)});
    }
    const bool is_answered = request->is_answered;
    request->is_abandoned = !is_answered;
    pthread_mutex_unlock(&request->lock);
    return is_answered;
}

bool resolve_within(struct lookup_limits *limits, usec timeout, const char *host,
                    const struct net_options *options, struct ip_list *answer, struct fault *fault)
{
    union ip literal;

    if (options->numeric || ip_parse(&literal, host))
        return resolve_now(host, options, answer, fault);
    struct request *request = start_request(host, options->family);
    if (request == NULL)
        return FAIL_ERRNO(fault, STATUS_LOOKUP, errno, "can't look up %s", host);
    timeout = usec_clamp(limits->deadline - clock_now(), 0, timeout);
    if (!await_answer(request, clock_now() + timeout)) {
        limits->has_timed_out = true;
        return FAIL(fault, STATUS_TIMEOUT, "can't look up %s: timed out after %s", host,
                    text_duration(timeout).text);
    }
    const bool has_passed = request->has_passed;
    if (has_passed)
        *answer = request->answer;
    else
        *fault = request->fault;
    free_request(request);
    return has_passed;
}

void resolve_both_families(struct ip_list *hosts, int family, bool loopback)
{
    const struct in_addr v4 = {htonl(loopback ? INADDR_LOOPBACK : INADDR_ANY)};

    if (family != AF_INET6)
        hosts->items[hosts->count++] = ip_make(AF_INET, &v4, 0);
    if (family != AF_INET)
        hosts->items[hosts->count++] =
            ip_make(AF_INET6, loopback ? &in6addr_loopback : &in6addr_any, 0);
}

bool resolve_listening(struct lookup_limits *limits, usec timeout, const char *host,
                       const struct net_options *options, struct ip_list *hosts,
                       struct fault *fault)
{
    if (host[0] != '\0')
        return resolve_within(limits, timeout, host, options, hosts, fault);
    resolve_both_families(hosts, options->family, false);
    return true;
}
