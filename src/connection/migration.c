#include "connection/migration.h"

#include "connection/connection.h"

enum { MOVES_MAX = 256 };

static void depart(struct connection *connection, struct migration *to)
{
    bridge_suspend(&connection->bridge);
    list_remove(&connection->node);
    list_append(&to->arrivals, &connection->node);
    connection->worker->load--;
    connection->worker = to->worker;
    connection->worker->load++;
}

/* A connection that is on a thread has its counters for threads already. */
static bool can_move(struct connection *connection, size_t threads)
{
    return !connection->owner->needs_main_thread && bridge_can_move(&connection->bridge) &&
           stats_add_threads(&connection->owner->stats, threads);
}

static void send_half(struct migration *from, struct migration *to)
{
    const usec since = clock_now() - LOAD_WINDOW;
    size_t staying = 0;
    size_t leaving = 0;

    LIST_EACH (node, &from->worker->connections) {
        struct connection *connection = CONTAINER_OF(node, struct connection, node);

        if (connection->state != CONNECTION_BRIDGED || connection->bridge.last_traffic < since)
            continue;
        if (leaving == staying || !can_move(connection, from->threads)) {
            staying++;
            continue;
        }
        depart(connection, to);
        if (++leaving == MOVES_MAX)
            break;
    }
}

static void shed(struct task *task)
{
    struct migration *from = CONTAINER_OF(task, struct migration, shed);
    struct migration *to = from->destination;

    pthread_mutex_lock(&to->lock);
    if (!to->is_closed) {
        send_half(from, to);
        mailbox_post(to->worker->loop.mailbox, &to->adopt);
        from->worker->heir = to->worker;
        from->worker->shed_at = clock_now();
    }
    pthread_mutex_unlock(&to->lock);
}

/* May free the connection. */
static void arrive(struct connection *connection)
{
    struct worker *worker = connection->worker;

    connection->awaits_delivery = true; /* this worker's watch has yet to look */
    list_append(&worker->connections, &connection->node);
    pool_fill_reserve(&worker->loop.pool);
    delivery_watch_start(&worker->deliveries, connection->rule->options.net.keepalive);
    bridge_resume(&connection->bridge, &worker->loop, connection_counters(connection));
}

static struct connection *take_arrival(struct migration *migration)
{
    struct connection *connection = NULL;

    pthread_mutex_lock(&migration->lock);
    if (!list_is_empty(&migration->arrivals)) {
        connection = CONTAINER_OF(migration->arrivals.next, struct connection, node);
        list_remove(&connection->node);
    }
    pthread_mutex_unlock(&migration->lock);
    return connection;
}

static void adopt(struct task *task)
{
    struct migration *migration = CONTAINER_OF(task, struct migration, adopt);

    for (struct connection *connection; (connection = take_arrival(migration)) != NULL;)
        arrive(connection);
}

void migration_init(struct migration *migration, struct worker *worker, size_t threads)
{
    *migration = (struct migration){.worker = worker, .threads = threads};
    task_init(&migration->shed, shed);
    task_init(&migration->adopt, adopt);
    pthread_mutex_init(&migration->lock, NULL);
    list_init(&migration->arrivals);
}

void migration_request(struct migration *from, struct migration *to)
{
    from->destination = to;
    mailbox_post(from->worker->loop.mailbox, &from->shed);
}

void migration_close(struct migration *migration)
{
    pthread_mutex_lock(&migration->lock);
    migration->is_closed = true;
    pthread_mutex_unlock(&migration->lock);
    mailbox_withdraw(migration->worker->loop.mailbox, &migration->shed);
    mailbox_withdraw(migration->worker->loop.mailbox, &migration->adopt);
    adopt(&migration->adopt);
}

void migration_destroy(struct migration *migration)
{
    pthread_mutex_destroy(&migration->lock);
}
