#include "server/serving.h"

#include <stdlib.h>

#include "server/reload.h"
#include "server/roster.h"
#include "server/signals.h"

#define DEFAULT_DRAIN (5 * SECOND)

struct serving {
    struct job job;
    struct serving_setup setup;
    struct roster roster;
    struct roster_plan first_plan;
    struct reload reload;
    struct timer drain_limit;
};

static struct serving *serving_of(struct job *job)
{
    return OWNER(job, struct serving, job);
}

static bool serving_bind(struct job *job)
{
    struct serving *serving = serving_of(job);
    struct house *house = &serving->roster.house;

    house->budget.spare =
        descriptors_spare(serving->setup.limit, serving->setup.options->workers, &house->heritage);
    return roster_plan(&serving->roster, serving->setup.rules, &serving->first_plan, &job->fault);
}

static bool serving_start(struct job *job)
{
    struct serving *serving = serving_of(job);
    const struct server_options *options = serving->setup.options;
    struct house *house = &serving->roster.house;

    signals_reap_children();
    if (!crew_start(&house->crew, (size_t)options->workers,
                    descriptors_pipes(serving->setup.limit, options->workers),
                    usec_max(options->busy_poll, 0), &job->fault))
        return false;

    roster_commit(&serving->roster, &serving->first_plan);
    rule_set_clear(serving->setup.rules);
    return true;
}

static void on_vacancy(struct task *task)
{
    struct serving *serving = OWNER(task, struct serving, roster.house.budget.vacancy);

    roster_review(&serving->roster);
    serving->job.is_done |= roster_is_drained(&serving->roster);
}

static void on_drain_limit(struct timer *timer)
{
    OWNER(timer, struct serving, drain_limit)->job.is_done = true;
}

static void serving_drain(struct job *job)
{
    struct serving *serving = serving_of(job);
    const usec drain = serving->setup.options->drain;

    reload_cancel(&serving->reload);
    roster_drain(&serving->roster);
    job->is_done = roster_is_drained(&serving->roster) ||
                   !timer_start(&serving->drain_limit, drain != UNSET ? drain : DEFAULT_DRAIN);
}

static void on_reloaded(struct reload *reload, const struct rule_set *set, struct fault *fault)
{
    struct serving *serving = OWNER(reload, struct serving, reload);
    struct log *log = job_log(&serving->job);
    struct roster_plan plan;
    struct fault unbound;

    if (fault != NULL || !roster_plan(&serving->roster, set, &plan, &unbound)) {
        log_notice(log, "error", "reload failed, and nothing changed: %s",
                   fault != NULL ? fault->text : unbound.text);
        return;
    }
    roster_commit(&serving->roster, &plan);
    if (!log->options.quiet)
        log_notice(log, "reloaded", "reloaded %zu rule%s", set->count, set->count > 1 ? "s" : "");
}

static void serving_reload(struct job *job)
{
    if (!serving_of(job)->roster.is_draining)
        reload_start(&serving_of(job)->reload);
}

static void serving_report(struct job *job)
{
    roster_report(&serving_of(job)->roster, serving_of(job)->setup.rules->file != NULL);
}

static void serving_stop(struct job *job)
{
    struct serving *serving = serving_of(job);

    timer_stop(&serving->drain_limit);
    reload_cancel(&serving->reload);
    roster_abandon(&serving->roster, &serving->first_plan);
    roster_stop(&serving->roster);
}

static void serving_destroy(struct job *job)
{
    struct serving *serving = serving_of(job);

    mailbox_withdraw(job->worker->loop.mailbox, &serving->roster.house.budget.vacancy);
    roster_destroy(&serving->roster);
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
                                      .commons = setup.commons,
                                      .mailbox = worker->loop.mailbox,
                                      .done = on_reloaded};
    roster_init(&serving->roster, worker, (size_t)setup.options->workers);
    task_init(&serving->roster.house.budget.vacancy, on_vacancy);
    timer_init(&serving->drain_limit, worker->loop.ae, on_drain_limit);
    return &serving->job;
}
