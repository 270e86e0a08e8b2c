/* The job of serving clients by many rules, with reloads and a drain. */
#include "server/job.h"

#include "connection/announce.h"
#include "server/change.h"
#include "server/monitor.h"
#include "server/reload.h"
#include "server/stats_lines.h"
#include "util/cores.h"

#define DEFAULT_DRAIN (5 * SECOND)

struct serve {
    struct job job;
    struct service_table table;
    struct reload reload;
    struct change change;
    bool wants_reload; /* after the one that is under way */
    struct stats_lines stats;
    struct monitor monitor;
    struct timer drain_limit;
};

static struct serve *serve_of(struct job *job)
{
    return CONTAINER_OF(job, struct serve, job);
}

static bool serve_bind(struct job *job)
{
    struct serve *serve = serve_of(job);
    struct service_shared *shared = &serve->table.shared;
    const long loops = job->options->workers != UNSET ? job->options->workers : 1;

    shared->descriptor_limit = job->limit->usable;
    budget_add(&shared->budget, descriptors_spare(job->limit, loops));
    return monitor_bind(&serve->monitor, shared, &job->fault) &&
           change_plan(&serve->change, job->rules, &job->fault);
}

static struct worker_pool_options choose_workers(const struct job *job)
{
    const bool grows = job->options->workers == UNSET;
    const long workers =
        grows ? (long)size_min(cores_usable(), SERVER_WORKERS_MAX) : job->options->workers;

    return (struct worker_pool_options){.workers = (size_t)workers,
                                        .grows = grows,
                                        .pipe_limit = descriptors_pipes(job->limit, workers),
                                        .descriptors = descriptors_of_loop(job->limit, workers),
                                        .busy_poll = usec_max(job->options->busy_poll, 0)};
}

static bool serve_start(struct job *job)
{
    struct serve *serve = serve_of(job);

    if (!worker_pool_start(&serve->table.shared.workers, choose_workers(job), &job->fault))
        return false;
    monitor_start(&serve->monitor);
    change_commit(&serve->change);
    return true;
}

static void on_vacancy(struct task *task)
{
    struct serve *serve = CONTAINER_OF(task, struct serve, table.shared.budget.vacancy);

    service_table_review(&serve->table);
    serve->job.is_done |= service_table_is_drained(&serve->table);
}

static void on_drain_limit(struct timer *timer)
{
    CONTAINER_OF(timer, struct serve, drain_limit)->job.is_done = true;
}

static void serve_drain(struct job *job)
{
    struct serve *serve = serve_of(job);
    const usec drain = job->options->drain;

    reload_cancel(&serve->reload);
    change_cut_short(&serve->change);
    service_table_drain(&serve->table);
    registries_commit(&job->registries);
    job->is_done = service_table_is_drained(&serve->table);
    timer_start(&serve->drain_limit, drain != UNSET ? drain : DEFAULT_DRAIN);
}

static void serve_reload(struct job *job)
{
    struct serve *serve = serve_of(job);

    serve->wants_reload = serve->reload.run != NULL || serve->change.phase != CHANGE_IDLE;
    if (!serve->wants_reload && !serve->table.is_draining)
        reload_start(&serve->reload);
}

static void on_changed(struct change *change, size_t rules, const struct fault *fault)
{
    struct serve *serve = CONTAINER_OF(change, struct serve, change);
    struct log *log = job_log(&serve->job);

    monitor_note_reload(&serve->monitor, fault != NULL);
    if (fault != NULL)
        log_notice(log, "error", "reload failed, and nothing changed: %s", fault->text);
    else if (!log->options.quiet)
        log_notice(log, "reloaded", "reloaded %zu rule%s", rules, rules > 1 ? "s" : "");
    if (serve->wants_reload)
        serve_reload(&serve->job);
}

static void on_loaded(struct reload *reload, struct rule_set *set, const struct fault *fault)
{
    struct serve *serve = CONTAINER_OF(reload, struct serve, reload);

    if (fault != NULL) {
        on_changed(&serve->change, 0, fault);
        return;
    }
    announce_notice(job_log(&serve->job), set);
    change_start(&serve->change, set);
}

/* The last report can't wait for another turn. */
static void serve_report(struct job *job)
{
    stats_lines_report(&serve_of(job)->stats);
    if (job->is_done)
        stats_lines_flush(&serve_of(job)->stats);
}

static void serve_extend_census(struct job *job, struct census *census)
{
    struct service_shared *shared = &serve_of(job)->table.shared;

    worker_pool_extend_census(&shared->workers, census);
    LIST_EACH (node, &shared->queueing)
        service_extend_census(CONTAINER_OF(node, struct service, queueing_node), census);
}

static void serve_stop(struct job *job)
{
    struct serve *serve = serve_of(job);

    job->is_done = true;
    timer_stop(&serve->drain_limit);
    monitor_stop(&serve->monitor);
    stats_lines_flush(&serve->stats);
    reload_cancel(&serve->reload);
    change_cut_short(&serve->change);
    service_table_stop(&serve->table);
}

static void serve_destroy(struct job *job)
{
    service_table_destroy(&serve_of(job)->table);
}

static void serve_init(struct job *job)
{
    struct serve *serve = serve_of(job);

    serve->reload = (struct reload){.loader = job->loader,
                                    .shared_tls = job->shared_tls,
                                    .mailbox = job->worker->loop.mailbox,
                                    .done = on_loaded};
    service_table_init(&serve->table, job->worker);
    change_init(&serve->change, &serve->table, &job->registries, on_changed);
    monitor_init(&serve->monitor, job, &serve->table);
    stats_lines_init(&serve->stats, &serve->table, job->rules->file != NULL);
    task_init(&serve->table.shared.budget.vacancy, on_vacancy);
    timer_init(&serve->drain_limit, &job->worker->loop.timers, on_drain_limit);
}

const struct job_ops serve_job = {.size = sizeof(struct serve),
                                  .init = serve_init,
                                  .bind = serve_bind,
                                  .start = serve_start,
                                  .stop = serve_stop,
                                  .drain = serve_drain,
                                  .reload = serve_reload,
                                  .report = serve_report,
                                  .extend_census = serve_extend_census,
                                  .destroy = serve_destroy};
