#include "server/serve.h"

#include <stdlib.h>

#include "server/reload.h"
#include "server/service_table.h"
#include "server/signals.h"

#define DEFAULT_DRAIN (5 * SECOND)

struct serving {
    struct job job;
    struct serving_setup setup;
    struct service_table table;
    struct service_plan first_plan;
    struct reload reload;
    struct timer drain_limit;
};

static struct serving *serving_of(struct job *job)
{
    return CONTAINER_OF(job, struct serving, job);
}

static bool serving_bind(struct job *job)
{
    struct serving *serving = serving_of(job);
    struct service_shared *shared = &serving->table.shared;

    shared->budget.spare = descriptors_spare(serving->setup.limit, serving->setup.options->workers,
                                             &shared->inherited);
    return service_table_plan(&serving->table, serving->setup.rules, &serving->first_plan,
                              &job->fault);
}

static bool serving_start(struct job *job)
{
    struct serving *serving = serving_of(job);
    const struct server_options *options = serving->setup.options;
    struct service_shared *shared = &serving->table.shared;

    signals_reap_children();
    if (!worker_pool_start(&shared->workers, (size_t)options->workers,
                           descriptors_pipes(serving->setup.limit, options->workers),
                           usec_max(options->busy_poll, 0), &job->fault))
        return false;

    service_table_commit(&serving->table, &serving->first_plan);
    rule_set_clear(serving->setup.rules);
    return true;
}

static void on_vacancy(struct task *task)
{
    struct serving *serving = CONTAINER_OF(task, struct serving, table.shared.budget.vacancy);

    service_table_review(&serving->table);
    serving->job.is_done |= service_table_is_drained(&serving->table);
}

static void on_drain_limit(struct timer *timer)
{
    CONTAINER_OF(timer, struct serving, drain_limit)->job.is_done = true;
}

static void serving_drain(struct job *job)
{
    struct serving *serving = serving_of(job);
    const usec drain = serving->setup.options->drain;

    reload_cancel(&serving->reload);
    service_table_drain(&serving->table);
    job->is_done = service_table_is_drained(&serving->table) ||
                   !timer_start(&serving->drain_limit, drain != UNSET ? drain : DEFAULT_DRAIN);
}

static void on_reloaded(struct reload *reload, const struct rule_set *set, struct fault *fault)
{
    struct serving *serving = CONTAINER_OF(reload, struct serving, reload);
    struct log *log = job_log(&serving->job);
    struct service_plan plan;
    struct fault unbound;

    if (fault != NULL || !service_table_plan(&serving->table, set, &plan, &unbound)) {
        log_notice(log, "error", "reload failed, and nothing changed: %s",
                   fault != NULL ? fault->text : unbound.text);
        return;
    }
    service_table_commit(&serving->table, &plan);
    if (!log->options.quiet)
        log_notice(log, "reloaded", "reloaded %zu rule%s", set->count, set->count > 1 ? "s" : "");
}

static void serving_reload(struct job *job)
{
    if (!serving_of(job)->table.is_draining)
        reload_start(&serving_of(job)->reload);
}

static void serving_report(struct job *job)
{
    service_table_report(&serving_of(job)->table, serving_of(job)->setup.rules->file != NULL);
}

static void serving_stop(struct job *job)
{
    struct serving *serving = serving_of(job);

    timer_stop(&serving->drain_limit);
    reload_cancel(&serving->reload);
    service_table_abandon(&serving->table, &serving->first_plan);
    service_table_stop(&serving->table);
}

static void serving_destroy(struct job *job)
{
    struct serving *serving = serving_of(job);

    mailbox_withdraw(job->worker->loop.mailbox, &serving->table.shared.budget.vacancy);
    service_table_destroy(&serving->table);
    free(serving);
}

struct job *serving_new(struct worker *worker, struct serving_setup setup)
{
    static const struct job_ops ops = {serving_bind,   serving_start,  serving_stop,
                                       serving_drain,  serving_reload, serving_report,
                                       serving_destroy};
    struct serving *serving = job_new(sizeof *serving, &ops, worker);

    if (serving == NULL)
        return NULL;
    serving->setup = setup;
    serving->reload = (struct reload){.loader = setup.loader,
                                      .shared_tls = setup.shared_tls,
                                      .mailbox = worker->loop.mailbox,
                                      .done = on_reloaded};
    service_table_init(&serving->table, worker, (size_t)setup.options->workers);
    task_init(&serving->table.shared.budget.vacancy, on_vacancy);
    timer_init(&serving->drain_limit, worker->loop.ae, on_drain_limit);
    return &serving->job;
}
