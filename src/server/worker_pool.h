/* The workers that serve clients: the main thread itself, or threads that it hands them to. */
#ifndef SERVER_WORKER_POOL_H
#define SERVER_WORKER_POOL_H

#include "connection/worker.h"

struct worker_thread;

struct worker_pool {
    struct worker *main;
    struct worker_thread *threads;
    size_t count; /* of threads */
    size_t turn;
};

/* One worker needs no thread. Stop the pool even if this fails. */
bool worker_pool_start(struct worker_pool *pool, size_t workers, unsigned pipe_limit,
                       usec busy_poll, struct fault *fault);

/* The one with the fewest clients. */
struct worker *worker_pool_pick(struct worker_pool *pool);

/* Ends all connections, and waits for the threads. */
void worker_pool_stop(struct worker_pool *pool);

#endif
