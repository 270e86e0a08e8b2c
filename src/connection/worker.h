/* One thread's share of the work. */
#ifndef CONNECTION_WORKER_H
#define CONNECTION_WORKER_H

#include "connection/delivery_watch.h"
#include "net/resolve.h"

struct worker {
    struct loop loop;
    struct resolver resolver;
    size_t index; /* 0 is the main thread */
    struct list connections;
    struct list flow_hubs;
    struct delivery_watch deliveries;
    struct worker *heir; /* of the connections that last moved away; or NULL */
    usec shed_at;        /* when they did */
    bool is_exiting;
    atomic_long load; /* connections that it has, or that are on their way to it */
};

static inline bool worker_init(struct worker *worker, size_t index, struct log *log,
                               unsigned pipe_limit, struct fault *fault)
{
    worker->index = index;
    atomic_init(&worker->load, 0);
    list_init(&worker->connections);
    list_init(&worker->flow_hubs);
    delivery_watch_init(&worker->deliveries, &worker->loop.timers);
    resolver_init(&worker->resolver, &worker->loop);
    return loop_init(&worker->loop, log, pipe_limit, fault);
}

/* Also after a failed worker_init. */
static inline void worker_destroy(struct worker *worker)
{
    resolver_destroy(&worker->resolver);
    loop_destroy(&worker->loop);
}

#endif
