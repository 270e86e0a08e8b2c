/* The workers that serve clients. With a fixed number, the main thread hands every client to a
 * thread. Otherwise it is a worker itself, and a thread is added when all are saturated. */
#ifndef SERVER_WORKER_POOL_H
#define SERVER_WORKER_POOL_H

#include "connection/admission.h"
#include "connection/census.h"
#include "connection/migration.h"
#include "report/stats.h"

struct worker_thread;

struct worker_pool_options {
    size_t workers; /* the number, or with `grows` the most */
    bool grows;
    unsigned pipe_limit; /* of each thread */
    long descriptors;    /* that each thread takes from the budget, if it grows */
    usec busy_poll;
};

struct worker_pool {
    struct worker *main;
    struct budget *budget;
    struct worker_pool_options options;
    struct worker_thread **threads;
    size_t count; /* of threads */
    size_t turn;
    struct task review;
    struct migration migration; /* the main thread's */
    usec rebalances_at;
    usec spreads_until; /* new clients over all workers */
};

void worker_pool_init(struct worker_pool *pool, struct worker *main, struct budget *budget);

/* One worker needs no thread. Stop the pool even if this fails. */
bool worker_pool_start(struct worker_pool *pool, struct worker_pool_options options,
                       struct fault *fault);

/* The worker for a new client, for which the stats then have counters. */
struct worker *worker_pool_pick(struct worker_pool *pool, struct service_stats *stats);

/* Has every thread take part. */
void worker_pool_extend_census(const struct worker_pool *pool, struct census *census);

/* Ends all connections, and waits for the threads. */
void worker_pool_stop(struct worker_pool *pool);

#endif
