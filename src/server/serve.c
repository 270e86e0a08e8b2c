/* The job of serving clients by many rules, with reloads and a drain. */
#include "server/job.h"

#include "server/reload.h"
#include "server/service_table.h"

#define DEFAULT_DRAIN (5 * SECOND)

struct serve {
    struct job job;
    struct service_table table;
    struct service_plan first_plan;
    struct reload reload;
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

    shared->budget.spare = descriptors_spare(job->limit, job->options->workers, &shared->inherited);
    return service_table_plan(&serve->table, job->rules, &serve->first_plan, &job->fault);
}

static bool serve_start(struct job *job)
{
    struct serve *serve = serve_of(job);
    const struct server_options *options = job->options;
    struct service_shared *shared = &serve->table.shared;

    if (!worker_pool_start(&shared->workers, (size_t)options->workers,
                           descriptors_pipes(job->limit, options->workers),
                           usec_max(options->busy_poll, 0), &job->fault))
        return false;

    service_table_commit(&serve->table, &serve->first_plan);
    rule_set_clear(job->rules);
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
    service_table_drain(&serve->table);
    job->is_done = service_table_is_drained(&serve->table);
    timer_start(&serve->drain_limit, drain != UNSET ? drain : DEFAULT_DRAIN);
}

static void on_reloaded(struct reload *reload, const struct rule_set *set, struct fault *fault)
{
    struct serve *serve = CONTAINER_OF(reload, struct serve, reload);
    struct log *log = job_log(&serve->job);
    struct service_plan plan;
    struct fault unbound;

    if (fault != NULL || !service_table_plan(&serve->table, set, &plan, &unbound)) {
        log_notice(log, "error", "reload failed, and nothing changed: %s",
                   fault != NULL ? fault->text : unbound.text);
        return;
    }
    service_table_commit(&serve->table, &plan);
    if (!log->options.quiet)
        log_notice(log, "reloaded", "reloaded %zu rule%s", set->count, set->count > 1 ? "s" : "");
}

static void serve_reload(struct job *job)
{
    if (!serve_of(job)->table.is_draining)
        reload_start(&serve_of(job)->reload);
}

static void serve_report(struct job *job)
{
    service_table_report(&serve_of(job)->table, job->rules->file != NULL);
}

static void serve_stop(struct job *job)
{
    struct serve *serve = serve_of(job);

    timer_stop(&serve->drain_limit);
    reload_cancel(&serve->reload);
    service_table_abandon(&serve->table, &serve->first_plan);
    service_table_stop(&serve->table);
}

static void serve_destroy(struct job *job)
{
    struct serve *serve = serve_of(job);

    mailbox_withdraw(job->worker->loop.mailbox, &serve->table.shared.budget.vacancy);
    service_table_destroy(&serve->table);
}

static void serve_init(struct job *job)
{
    struct serve *serve = serve_of(job);

    serve->reload = (struct reload){.loader = job->loader,
                                    .shared_tls = job->shared_tls,
                                    .mailbox = job->worker->loop.mailbox,
                                    .done = on_reloaded};
    service_table_init(&serve->table, job->worker, (size_t)job->options->workers);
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
                                  .destroy = serve_destroy};
