/* A session's start: the client's handshakes, and only then the way to a target. */
#include "connection/session_internal.h"

#include <stdlib.h>

#include "connection/announce.h"
#include "connection/balance.h"
#include "transport/socket_stream.h"

/* A silent target holds a client no longer than this while there are others to try. */
#define FAILOVER_TIMEOUT (5 * SECOND)

struct greeting {
    struct task task;
    struct session *session;
    struct stream *client;
    struct target *target; /* being dialled */
    struct balance_tour tour;
    struct opening opening;
};

static void fail(struct greeting *greeting, const struct fault *fault)
{
    stream_close(&greeting->client, true);
    session_fail(greeting->session, fault->text);
    free(greeting);
}

static void succeed(struct greeting *greeting, struct session_streams streams)
{
    session_bridge(greeting->session, streams);
    free(greeting);
}

static void dial_next(struct greeting *greeting)
{
    struct session *session = greeting->session;

    session->target = greeting->target = balance_next(session->rule, &greeting->tour);
    const struct route route = rule_route(session->rule, greeting->target);
    const bool has_spare = balance_has_next(session->rule, &greeting->tour);
    opening_connect(&greeting->opening, &route,
                    rule_connect_timeout(session->rule,
                                         has_spare ? FAILOVER_TIMEOUT : DEFAULT_CONNECT_TIMEOUT));
}

static void on_target(struct greeting *greeting)
{
    struct session *session = greeting->session;
    struct stream *stream = greeting->opening.stream;

    balance_report(greeting->target, stream != NULL);
    if (stream != NULL) {
        succeed(greeting, (struct session_streams){greeting->client, stream, stream});
    } else if (balance_has_next(session->rule, &greeting->tour)) {
        service_stats_log_error(session->stats, session->worker->loop.log, &session->peer,
                                greeting->opening.fault.text);
        dial_next(greeting);
    } else {
        fail(greeting, &greeting->opening.fault);
    }
}

/* A header that named the client is passed on. Otherwise the connection speaks for itself. */
static void settle_identity(struct greeting *greeting)
{
    struct session *session = greeting->session;
    struct proxy_header *header = &greeting->opening.header;

    if (ip_is_set(&header->source)) {
        session->peer = header->source;
    } else if (session->rule->options.send_proxy != PROXY_NO_HEADER) {
        const union ip own = ip_of_socket(greeting->client->fd);

        *header = (struct proxy_header){session->peer, ip_unmapped(&own)};
    }
}

static void on_client(struct greeting *greeting)
{
    struct session *session = greeting->session;
    struct session_streams streams = {.client = greeting->client};

    settle_identity(greeting);
    if (session->rule->mode == MODE_RELAY) {
        greeting->tour = balance_begin(session->rule);
        dial_next(greeting);
    } else if (session->rule->mode == MODE_ECHO ||
               command_start(session, &streams, &greeting->opening.fault)) {
        succeed(greeting, streams);
    } else {
        fail(greeting, &greeting->opening.fault);
    }
}

static void on_opened(struct opening *opening)
{
    struct greeting *greeting = CONTAINER_OF(opening, struct greeting, opening);

    if (opening->stream != NULL && opening->route.tls != NULL)
        announce_tls(greeting->session->worker->loop.log, opening->stream);
    if (greeting->client != NULL) {
        on_target(greeting);
        return;
    }
    greeting->client = opening->stream;
    if (greeting->client != NULL)
        on_client(greeting);
    else
        fail(greeting, &opening->fault);
}

static void begin(struct task *task)
{
    struct greeting *greeting = CONTAINER_OF(task, struct greeting, task);
    struct session *session = greeting->session;
    const struct rule *rule = session->rule;
    struct stream *client = greeting->client;

    list_append(&session->worker->sessions, &session->node);
    opening_init(&greeting->opening, &session->worker->resolver, on_opened);
    if (!rule->options.accept_proxy && rule->server_tls == NULL) {
        on_client(greeting);
        return;
    }
    greeting->client = NULL;
    opening_accept(&greeting->opening, client, rule->options.accept_proxy, rule->server_tls,
                   rule_connect_timeout(rule, DEFAULT_CONNECT_TIMEOUT));
}

bool greeting_post(struct session *session, const struct newcomer *newcomer)
{
    struct stream *client = socket_stream_new(newcomer->fd, newcomer->kind);
    struct greeting *greeting = client != NULL ? malloc(sizeof *greeting) : NULL;

    if (greeting == NULL) {
        stream_close(&client, true);
        return false;
    }
    session->greeting = greeting;
    greeting->session = session;
    greeting->client = client;
    task_init(&greeting->task, begin);
    if (session->worker->index == 0)
        begin(&greeting->task);
    else
        mailbox_post(session->worker->loop.mailbox, &greeting->task);
    return true;
}

void greeting_cancel(struct greeting *greeting)
{
    opening_cancel(&greeting->opening);
    stream_close(&greeting->client, true);
    free(greeting);
}
