#include "server/acceptor.h"

#include <poll.h>

#include "connection/announce.h"
#include "report/access_log.h"
#include "util/fd.h"

#define RETRY_AFTER (100 * MILLISECOND)

enum { ACCEPTS_PER_TURN = 32, LAST_ACCEPTS = 65536 };

bool acceptor_admits(const struct acceptor *acceptor, const struct rule *rule,
                     struct service_stats *stats, struct accepted *client)
{
    client->id = log_new_id(acceptor->loop->log);
    const struct log_subject subject = acceptor_subject(stats, client);
    if (access_permits(&rule->options.access, &client->peer)) {
        counters_add(stats->counters, COUNTER_ACCEPTED, 1);
        announce_client(acceptor->loop->log, &acceptor->listener, subject);
        return true;
    }
    counters_add(stats->counters, COUNTER_DENIED, 1);
    access_log_denied(acceptor->loop->log, &stats->errors, subject);
    stream_close(&client->stream, true);
    return false;
}

/* False, with errno set, if there is nobody to accept. */
static bool accept_client(struct acceptor *acceptor, int fd)
{
    struct service_stats *stats = acceptor->stats;
    const struct accept_request request = {&acceptor->listener, &acceptor->rule->options,
                                           acceptor->loop, stats != NULL ? stats->counters : NULL};
    struct accepted client;

    if (!transport_of(&acceptor->listener.address)->accept(request, fd, &client))
        return errno == ECONNABORTED;
    if (stats == NULL || acceptor_admits(acceptor, acceptor->rule, stats, &client))
        acceptor->hooks->on_client(acceptor, client);
    return true;
}

/* Returns 0, or the errno that ended the round. An accept that finds nobody costs several times as
 * much as asking first. */
static int accept_clients(struct acceptor *acceptor, int fd, int limit)
{
    for (int i = 0;
         i < limit && acceptor->listener.count > 0 && acceptor->hooks->has_room(acceptor); i++) {
        if (i > 0 && fd_poll(fd, POLLIN, 0) == 0)
            break;
        if (!pool_admits_client(&acceptor->loop->pool))
            return ENOMEM;
        if (!accept_client(acceptor, fd))
            return errno;
    }
    return 0;
}

static void hold_back(struct acceptor *acceptor, int error)
{
    acceptor_pause(acceptor);
    if (error != 0)
        timer_start(&acceptor->retry, RETRY_AFTER);
    acceptor->hooks->on_pause(acceptor, error);
}

static void on_readable(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct acceptor *acceptor = data;

    if (!acceptor->hooks->has_room(acceptor)) {
        hold_back(acceptor, 0);
        return;
    }
    const int error = accept_clients(acceptor, fd, ACCEPTS_PER_TURN);
    if (error != 0 && !fd_would_block(error))
        hold_back(acceptor, error);
}

void acceptor_resume(struct acceptor *acceptor)
{
    timer_stop(&acceptor->retry);
    acceptor->is_watching = true;
    if (!listener_watch(&acceptor->listener, acceptor->loop, AE_READABLE, on_readable, acceptor))
        hold_back(acceptor, errno);
}

void acceptor_pause(struct acceptor *acceptor)
{
    timer_stop(&acceptor->retry);
    if (acceptor->is_watching)
        listener_watch(&acceptor->listener, acceptor->loop, AE_NONE, NULL, NULL);
    acceptor->is_watching = false;
}

static void on_retry(struct timer *timer)
{
    acceptor_resume(CONTAINER_OF(timer, struct acceptor, retry));
}

void acceptor_init(struct acceptor *acceptor, struct loop *loop, struct service_stats *stats,
                   const struct acceptor_hooks *hooks)
{
    *acceptor = (struct acceptor){.loop = loop, .stats = stats, .hooks = hooks};
    timer_init(&acceptor->retry, &loop->timers, on_retry);
}

bool acceptor_bind(struct acceptor *acceptor, const struct rule *rule, bool overlaps,
                   struct fault *fault)
{
    const struct endpoint *left = &rule->left;

    acceptor->rule = rule;
    const bool is_bound =
        listener_open(&acceptor->listener, left->transport->listen,
                      (struct listener_request){&left->address, left->own_hosts, &rule->options.net,
                                                overlaps, left->state},
                      fault);
    if (acceptor->stats != NULL)
        acceptor->stats->name = address_name(&acceptor->listener.address);
    return is_bound;
}

void acceptor_take_queued(struct acceptor *acceptor)
{
    for (size_t i = 0; i < acceptor->listener.count; i++)
        accept_clients(acceptor, acceptor->listener.fds[i], LAST_ACCEPTS);
}

void acceptor_close(struct acceptor *acceptor)
{
    acceptor_pause(acceptor);
    listener_close(&acceptor->listener);
}
