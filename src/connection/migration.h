/* Moves open connections from a saturated worker to another. Without it, long streams that came
 * while all was quiet would share one core for good. */
#ifndef CONNECTION_MIGRATION_H
#define CONNECTION_MIGRATION_H

#include <pthread.h>

#include "connection/worker.h"

/* One for each worker. */
struct migration {
    struct worker *worker;
    size_t threads; /* the most that there may be */
    struct task shed;
    struct migration *_Atomic destination;
    struct task adopt;
    pthread_mutex_t lock; /* guards the rest */
    struct list arrivals;
    bool is_closed;
};

void migration_init(struct migration *migration, struct worker *worker, size_t threads);

/* On the main thread: has about half of the connections that are active move, if they can. */
void migration_request(struct migration *from, struct migration *to);

/* On the worker's thread: takes in those that are on their way, and then none come or go. */
void migration_close(struct migration *migration);

/* Once all are closed. */
void migration_destroy(struct migration *migration);

#endif
