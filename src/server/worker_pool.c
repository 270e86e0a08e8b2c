#include "server/worker_pool.h"

#include <errno.h>
#include <stdlib.h>

#include "connection/connection.h"
#include "util/thread.h"

/* Handing a client to another thread costs a wake-up, which a light load is spared. */
#define SPREAD_FOR SECOND

enum { SATURATED_PERCENT = 80, RELAXED_PERCENT = 60, BUSY_PERCENT = 40 };

struct worker_thread {
    struct worker worker;
    struct worker_pool *pool;
    struct migration migration;
    pthread_t thread;
    struct task stop;
    bool is_done;
};

/* Threads. */

static void *work(void *data)
{
    struct worker_thread *self = data;

    if (!loop_run(&self->worker.loop, &self->is_done, self->pool->options.busy_poll))
        log_notice(self->worker.loop.log, "error", "a worker's event loop failed: %s",
                   strerror(errno));
    return NULL;
}

static void stop(struct task *task)
{
    struct worker_thread *self = CONTAINER_OF(task, struct worker_thread, stop);

    migration_close(&self->migration);
    connection_end_all(&self->worker);
    self->is_done = true;
}

static void on_reading(struct load_meter *meter)
{
    if (meter->percent < BUSY_PERCENT)
        return;
    struct worker_pool *pool = meter->owner;
    mailbox_post(pool->main->loop.mailbox, &pool->review);
}

static void start_meter(struct worker_pool *pool, struct worker *worker)
{
    if (pool->options.grows)
        load_meter_start(&worker->loop.meter, worker->loop.ae, on_reading, pool);
}

static size_t thread_limit(const struct worker_pool *pool)
{
    return pool->options.workers - pool->options.grows;
}

static void free_thread(struct worker_thread *self)
{
    worker_destroy(&self->worker);
    migration_destroy(&self->migration);
    free(self);
}

static bool add_thread(struct worker_pool *pool, struct fault *fault)
{
    struct worker_thread *self = calloc(1, sizeof *self);

    if (self == NULL)
        return FAIL_MEMORY(fault);
    self->pool = pool;
    task_init(&self->stop, stop);
    migration_init(&self->migration, &self->worker, thread_limit(pool));
    if (worker_init(&self->worker, pool->count + 1, pool->main->loop.log, pool->options.pipe_limit,
                    fault)) {
        resolver_share(&self->worker.resolver, &pool->main->resolver);
        start_meter(pool, &self->worker);
        if (thread_start(&self->thread, work, self)) {
            pool->threads[pool->count++] = self;
            return true;
        }
        fault_record(fault, STATUS_REFUSED, errno, "can't start a worker");
    }
    free_thread(self);
    return false;
}

/* Load. */

static struct worker *worker_at(const struct worker_pool *pool, size_t index)
{
    return index > 0 ? &pool->threads[index - 1]->worker : pool->main;
}

static bool is_saturated(const struct worker *worker, usec now)
{
    return load_meter_percent(&worker->loop.meter, now) >= SATURATED_PERCENT;
}

/* A thread is of no use while the main thread is busy only with datagrams, or with a reload. */
static bool needs_thread(const struct worker_pool *pool, usec now)
{
    long clients = 0;

    for (size_t i = 0; i <= pool->count; i++) {
        if (!is_saturated(worker_at(pool, i), now))
            return false;
        clients += worker_at(pool, i)->load;
    }
    return clients > (long)pool->count + 1;
}

static struct migration *migration_at(struct worker_pool *pool, size_t index)
{
    return index > 0 ? &pool->threads[index - 1]->migration : &pool->migration;
}

/* One pair at a time, and not again before the readings show what that has done. */
static void rebalance(struct worker_pool *pool, usec now)
{
    struct migration *from = NULL;
    struct migration *to = NULL;
    int lowest = RELAXED_PERCENT;

    for (size_t i = 0; i <= pool->count; i++) {
        const struct worker *worker = worker_at(pool, i);
        const int percent = load_meter_percent(&worker->loop.meter, now);

        if (percent < lowest) {
            lowest = percent;
            to = migration_at(pool, i);
        } else if (percent >= SATURATED_PERCENT &&
                   worker->load > (from != NULL ? from->worker->load : 1)) {
            from = migration_at(pool, i);
        }
    }
    if (from != NULL && to != NULL && now >= pool->rebalances_at) {
        pool->rebalances_at = now + 2 * LOAD_WINDOW;
        migration_request(from, to);
    }
}

/* If no thread can be had, those that run go on as they are. */
static void review(struct task *task)
{
    struct worker_pool *pool = CONTAINER_OF(task, struct worker_pool, review);
    const usec now = clock_now();
    struct fault ignored;

    pool->spreads_until = now + SPREAD_FOR;
    if (pool->count < thread_limit(pool) && needs_thread(pool, now) &&
        budget_has_spare(pool->budget, pool->options.descriptors) && add_thread(pool, &ignored))
        budget_add(pool->budget, -pool->options.descriptors);
    rebalance(pool, now);
}

/* The one with the fewest clients, of those that are not saturated if there are any. */
static struct worker *find_least_loaded(struct worker_pool *pool, usec now)
{
    const size_t first = pool->options.grows ? 0 : 1;
    const size_t candidates = pool->count + 1 - first;
    struct worker *best = NULL;
    bool is_best_saturated = true;

    pool->turn++;
    for (size_t i = 0; i < candidates; i++) {
        struct worker *worker = worker_at(pool, first + (pool->turn + i) % candidates);
        const bool saturated = is_saturated(worker, now);

        if (best == NULL ||
            (saturated == is_best_saturated ? worker->load < best->load : !saturated)) {
            best = worker;
            is_best_saturated = saturated;
        }
    }
    return best;
}

struct worker *worker_pool_pick(struct worker_pool *pool, struct service_stats *stats)
{
    if (pool->count == 0)
        return pool->main;
    const usec now = clock_now();
    if (pool->options.grows && now >= pool->spreads_until)
        return pool->main;
    return stats_add_threads(stats, thread_limit(pool)) ? find_least_loaded(pool, now) : pool->main;
}

void worker_pool_init(struct worker_pool *pool, struct worker *main, struct budget *budget)
{
    *pool = (struct worker_pool){.main = main, .budget = budget};
    task_init(&pool->review, review);
    migration_init(&pool->migration, main, 0);
}

bool worker_pool_start(struct worker_pool *pool, struct worker_pool_options options,
                       struct fault *fault)
{
    pool->options = options;
    if (options.workers == 1)
        return true;
    pool->threads = calloc(thread_limit(pool), sizeof(struct worker_thread *));
    if (pool->threads == NULL)
        return FAIL_MEMORY(fault);
    pool->migration.threads = thread_limit(pool);
    start_meter(pool, pool->main);
    while (!options.grows && pool->count < options.workers) {
        if (!add_thread(pool, fault))
            return false;
    }
    return true;
}

void worker_pool_extend_census(const struct worker_pool *pool, struct census *census)
{
    for (size_t i = 0; i < pool->count; i++)
        census_ask(census, &pool->threads[i]->worker);
}

void worker_pool_stop(struct worker_pool *pool)
{
    migration_close(&pool->migration);
    connection_end_all(pool->main);
    for (size_t i = 0; i < pool->count; i++)
        mailbox_post(pool->threads[i]->worker.loop.mailbox, &pool->threads[i]->stop);
    for (size_t i = 0; i < pool->count; i++)
        pthread_join(pool->threads[i]->thread, NULL);
    for (size_t i = 0; i < pool->count; i++)
        free_thread(pool->threads[i]);
    migration_destroy(&pool->migration);
    mailbox_withdraw(pool->main->loop.mailbox, &pool->review);
    free(pool->threads);
    pool->threads = NULL;
    pool->count = 0;
}
