#include "connection/delivery_watch.h"

#include <errno.h>

#include "connection/connection.h"

enum { CONNECTIONS_PER_TURN = 256, ROUNDS_PER_KEEPALIVE = 6 };

static enum delivery judge(const struct connection *connection, const struct pump *pump)
{
    return pump->bytes > 0 && stream_can(pump->sink, STREAM_TCP_LINK)
               ? sockets_judge_delivery(pump->sink->fd, &connection->rule->options.net)
               : DELIVERY_DONE;
}

/* Its first probe counts from the last traffic, so it comes no later for this. */
static void start_keepalive(const struct connection *connection, struct stream *stream)
{
    if (stream->lacks_keepalive)
        sockets_keep_alive(stream->fd, &connection->rule->options.net);
    stream->lacks_keepalive = false;
}

/* May free the connection. */
static void inspect(struct connection *connection, usec last_inspected)
{
    struct bridge *bridge = &connection->bridge;

    if (connection->state != CONNECTION_BRIDGED || connection->rule->options.net.keepalive == 0)
        return;
    start_keepalive(connection, stream_base(bridge->in.sink));
    if (bridge->last_traffic < last_inspected && !connection->awaits_delivery)
        return;
    const enum delivery in = judge(connection, &bridge->in);
    const enum delivery out = judge(connection, &bridge->out);
    connection->awaits_delivery = in != DELIVERY_DONE || out != DELIVERY_DONE;
    if (in == DELIVERY_HOPELESS && stream_failure(bridge->in.sink) == 0)
        bridge_fail_sink(bridge, &bridge->in, ETIMEDOUT);
    else if (out == DELIVERY_HOPELESS && stream_failure(bridge->out.sink) == 0)
        bridge_fail_sink(bridge, &bridge->out, ETIMEDOUT);
}

/* Each connection that is inspected goes to the back of the list. */
static void on_time(struct timer *timer)
{
    struct worker *worker = CONTAINER_OF(timer, struct worker, deliveries.timer);
    struct delivery_watch *watch = &worker->deliveries;
    struct list *all = &worker->connections;

    if (watch->left_in_round == 0) {
        watch->previous_round_started = watch->round_started;
        watch->round_started = clock_now();
        watch->left_in_round = worker->load;
    }
    for (int i = 0; i < CONNECTIONS_PER_TURN && watch->left_in_round > 0 && !list_is_empty(all);
         i++) {
        struct list *node = all->next;

        list_remove(node);
        list_append(all, node);
        watch->left_in_round--;
        inspect(CONTAINER_OF(node, struct connection, node), watch->previous_round_started);
    }
    if (list_is_empty(all))
        delivery_watch_init(watch, timer->timers);
    else
        timer_start(timer, watch->left_in_round > 0 ? 0 : watch->interval);
}

void delivery_watch_init(struct delivery_watch *watch, struct timers *timers)
{
    *watch = (struct delivery_watch){.interval = FOREVER};
    timer_init(&watch->timer, timers, on_time);
}

usec delivery_watch_interval(usec keepalive)
{
    return usec_clamp(keepalive / ROUNDS_PER_KEEPALIVE, SECOND / 2, 5 * SECOND);
}

void delivery_watch_start(struct delivery_watch *watch, usec keepalive)
{
    const usec interval = delivery_watch_interval(keepalive);

    if (keepalive == 0 || interval >= watch->interval)
        return;
    watch->interval = interval;
    timer_start(&watch->timer, interval);
}
