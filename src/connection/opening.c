/* A connection's start: the left side with all its handshakes, and only then the right side. */
#include "connection/internal.h"

#include <stdlib.h>

#include "connection/announce.h"
#include "connection/failover.h"

struct connection_opening {
    struct task task;
    struct connection *connection;
    struct stream *left;
    struct failover failover;
};

static void fail(struct connection_opening *opening)
{
    stream_close(&opening->left, true);
    connection_fail(opening->connection, &opening->failover.opener.handshake.fault);
    free(opening);
}

static void on_right(struct failover *failover, bool is_last)
{
    struct connection_opening *opening =
        CONTAINER_OF(failover, struct connection_opening, failover);
    struct connection *connection = opening->connection;
    const struct opener *opener = &failover->opener;
    struct stream *source = opener->handshake.stream;

    connection->target = failover->target;
    if (opener->is_open) {
        counters_add_connect(connection_counters(connection), clock_now() - opener->started);
        announce_opened(opener, connection_subject(connection));
        connection_bridge(connection, opening->left, source,
                          opener->sink != NULL ? opener->sink : source);
        free(opening);
    } else if (is_last) {
        fail(opening);
    } else {
        connection->owner->hooks->on_error(connection, &opener->handshake.fault);
    }
}

/* A PROXY header may have named the client. Otherwise the connection speaks for itself. */
static void settle_identity(struct connection_opening *opening)
{
    struct connection *connection = opening->connection;
    struct opener *opener = &opening->failover.opener;
    struct proxy_header *client = &opener->handshake.client;

    if (!connection->rule->left.listens)
        client->source = opener->dial.peer;
    if (connection->rule->options.needs_destination && !ip_is_set(&client->destination)) {
        const union ip own = stream_ends(opening->left).local;

        client->destination = ip_unmapped(&own);
    }
    connection->peer = client->source;
}

static void on_left(struct opener *opener)
{
    struct connection_opening *opening =
        CONTAINER_OF(opener, struct connection_opening, failover.opener);
    struct connection *connection = opening->connection;

    opening->left = opener->handshake.stream;
    if (!opener->is_open) {
        fail(opening);
        return;
    }
    settle_identity(opening);
    announce_opened(opener, connection_subject(connection));
    connection->state = CONNECTION_OPENING_RIGHT;
    opener->defers_keepalive = true;
    failover_start(&opening->failover, opening->left, on_right);
}

static void on_left_dialled(struct failover *failover, bool is_last)
{
    const struct handshake *handshake = &failover->opener.handshake;

    if (is_last)
        on_left(&failover->opener);
    else if (handshake->loop->log->options.verbose)
        connection_notice(CONTAINER_OF(failover, struct connection_opening, failover)->connection,
                          "waiting", "waiting: %s", handshake->fault.text);
}

static void begin(struct task *task)
{
    struct connection_opening *opening = CONTAINER_OF(task, struct connection_opening, task);
    struct connection *connection = opening->connection;
    struct opener *opener = &opening->failover.opener;
    struct stream *client = opening->left;

    list_append(&connection->worker->connections, &connection->node);
    if (connection->owner->hooks->on_start != NULL)
        connection->owner->hooks->on_start(connection);
    opening->left = NULL;
    failover_init(&opening->failover, connection->rule, &connection->worker->resolver,
                  connection_counters(connection));
    opener->handshake.client.source = connection->peer;
    opener->handshake.id = connection->id;
    opener->handshake.rule_name = connection->owner->stats.name.text;
    if (client == NULL)
        failover_dial_left(&opening->failover, on_left_dialled);
    else
        opener_start(opener, &connection->rule->left, client,
                     rule_connect_timeout(connection->rule, DEFAULT_CONNECT_TIMEOUT), on_left);
}

bool opening_start(struct connection *connection, struct stream *client)
{
    struct connection_opening *opening = malloc(sizeof *opening);

    if (opening == NULL)
        return false;
    connection->opening = opening;
    opening->connection = connection;
    opening->left = client;
    task_init(&opening->task, begin);
    if (connection->worker->index == 0)
        begin(&opening->task);
    else
        mailbox_post(connection->worker->loop.mailbox, &opening->task);
    return true;
}

const struct opener *opening_opener(const struct connection_opening *opening)
{
    return &opening->failover.opener;
}

void opening_cancel(struct connection_opening *opening)
{
    failover_cancel(&opening->failover);
    stream_close(&opening->left, true);
    free(opening);
}
