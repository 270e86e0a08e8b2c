#include "server/worker_pool.h"

#include <errno.h>
#include <stdlib.h>

#include "connection/connection.h"
#include "util/thread.h"

struct worker_thread {
    struct worker worker;
    pthread_t thread;
    struct task stop;
    usec busy_poll;
    bool is_done;
};

static void *work(void *data)
{
    struct worker_thread *self = data;

    if (!loop_run(&self->worker.loop, &self->is_done, self->busy_poll))
        log_notice(self->worker.loop.log, "error", "a worker's event loop failed: %s",
                   strerror(errno));
    return NULL;
}

static void stop(struct task *task)
{
    struct worker_thread *self = CONTAINER_OF(task, struct worker_thread, stop);

    connection_end_all(&self->worker);
    self->is_done = true;
}

static bool start_thread(struct worker_pool *pool, unsigned pipe_limit, usec busy_poll,
                         struct fault *fault)
{
    struct worker_thread *self = &pool->threads[pool->count];

    self->busy_poll = busy_poll;
    task_init(&self->stop, stop);
    if (worker_init(&self->worker, pool->count + 1, pool->main->loop.log, pipe_limit, fault)) {
        resolver_share(&self->worker.resolver, &pool->main->resolver);
        if (thread_start(&self->thread, work, self))
            return true;
        fault_record(fault, STATUS_REFUSED, errno, "can't start a worker");
    }
    worker_destroy(&self->worker);
    return false;
}

bool worker_pool_start(struct worker_pool *pool, size_t workers, unsigned pipe_limit,
                       usec busy_poll, struct fault *fault)
{
    if (workers == 1)
        return true;
    pool->threads = calloc(workers, sizeof *pool->threads);
    if (pool->threads == NULL)
        return FAIL_MEMORY(fault);
    for (; pool->count < workers; pool->count++) {
        if (!start_thread(pool, pipe_limit, busy_poll, fault))
            return false;
    }
    return true;
}

struct worker *worker_pool_pick(struct worker_pool *pool)
{
    struct worker *best = pool->main;

    pool->turn++;
    for (size_t i = 0; i < pool->count; i++) {
        struct worker *worker = &pool->threads[(pool->turn + i) % pool->count].worker;

        if (i == 0 || worker->load < best->load)
            best = worker;
    }
    return best;
}

void worker_pool_stop(struct worker_pool *pool)
{
    connection_end_all(pool->main);
    for (size_t i = 0; i < pool->count; i++)
        mailbox_post(pool->threads[i].worker.loop.mailbox, &pool->threads[i].stop);
    for (size_t i = 0; i < pool->count; i++) {
        pthread_join(pool->threads[i].thread, NULL);
        worker_destroy(&pool->threads[i].worker);
    }
    free(pool->threads);
    *pool = (struct worker_pool){.main = pool->main};
}
