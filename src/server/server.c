#include "server/server.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "connection/announce.h"
#include "connection/prepare.h"
#include "report/capture.h"
#include "server/connection_table.h"
#include "server/dry_run.h"
#include "server/privileges.h"
#include "server/signals.h"
#include "util/child.h"

struct server {
    const struct server_options *options;
    struct worker worker;
    struct job *job;
    struct signals signals;
    struct timer stats;
    struct timer max_time;
    struct stats_meter meter;
    struct connection_table connections;
    usec started;
    bool is_draining;
    int fatal_signal;
};

static void report(struct server *server)
{
    struct job *job = server->job;
    struct totals totals = {{0}};

    if (job->ops->report != NULL) {
        job->ops->report(job);
        return;
    }
    stats_collect(&totals, &(struct service_stats){.counters = &job->counters, .worker_count = 1});
    stats_report(job_log(job), &server->meter, NULL, &totals);
}

static void on_stats(struct timer *timer)
{
    struct server *server = CONTAINER_OF(timer, struct server, stats);

    report(server);
    timer_start(timer, server->options->stats);
}

static void on_max_time(struct timer *timer)
{
    struct server *server = CONTAINER_OF(timer, struct server, max_time);

    if (!server->job->is_done)
        fault_record(&server->job->fault, STATUS_TIMEOUT, 0, "timed out: --max-time %s is over",
                     text_duration(server->options->max_time).text);
    server->job->is_done = true;
}

/* For a server, a drain is the usual end. All else is an interruption. */
static void on_signal(struct signals *signals, int number)
{
    struct server *server = CONTAINER_OF(signals, struct server, signals);
    struct job *job = server->job;

    if (job->is_done)
        return;
    if (number == SIGCHLD) {
        child_reap_all();
    } else if (number == SIGUSR1) {
        report(server);
    } else if (number == SIGUSR2) {
        connection_table_print(&server->connections);
    } else if (number == SIGHUP && job->ops->reload != NULL) {
        job->ops->reload(job);
    } else if (number == SIGTERM && job->ops->drain != NULL && !server->is_draining) {
        server->is_draining = true;
        job->ops->drain(job);
    } else {
        server->fatal_signal = server->is_draining || job->ends_by_signal ? 0 : number;
        job->is_done = true;
    }
}

static bool start(struct server *server)
{
    const struct server_options *options = server->options;
    struct job *job = server->job;

    stats_meter_init(&server->meter);
    timer_init(&server->stats, &server->worker.loop.timers, on_stats);
    timer_init(&server->max_time, &server->worker.loop.timers, on_max_time);
    job->registries.resolver = &server->worker.resolver;
    connection_table_init(&server->connections, job);
    job->ops->init(job);
    if (!signals_start(&server->signals, &server->worker.loop, job->ops->reload != NULL, on_signal))
        return FAIL_ERRNO(&job->fault, STATUS_REFUSED, errno, "can't watch for signals");
    if (options->stats != UNSET)
        timer_start(&server->stats, options->stats);
    if (options->max_time != UNSET)
        timer_start_deadline(&server->max_time, server->started + options->max_time - clock_now());
    return prepare_claims(job->rules, &job->fault) &&
           (job->ops->bind == NULL || job->ops->bind(job)) &&
           (options->pcap == NULL || capture_open(job_log(job), options->pcap, &job->fault)) &&
           privileges_drop(options->user, &job->fault) && job->ops->start(job);
}

/* With a fixed number of threads the main thread only accepts, and must not spin away their cores.
 */
static void run_job(struct server *server, struct fault *fault)
{
    const struct server_options *options = server->options;
    struct job *job = server->job;
    const bool started = start(server);

    if (started && !loop_run(&server->worker.loop, &job->is_done,
                             options->workers <= 1 ? usec_max(options->busy_poll, 0) : 0))
        fault_record(&job->fault, STATUS_BROKEN, errno, "the event loop failed");
    timer_stop(&server->stats);
    timer_stop(&server->max_time);
    connection_table_cancel(&server->connections);
    job->ops->stop(job);
    registries_destroy(&job->registries);
    capture_close(job_log(job));
    if (started && options->stats != UNSET)
        report(server);
    *fault = job->fault;
    if (job->ops->destroy != NULL)
        job->ops->destroy(job);
    free(job);
    signals_stop(&server->signals);
}

static int run_rules(struct job setup, usec started, struct log *log, struct fault *fault)
{
    const struct descriptor_limit limit = descriptors_raise();
    struct server server = {.options = setup.options, .started = started};

    setup.limit = &limit;
    setup.worker = &server.worker;
    if (worker_init(&server.worker, 0, log, descriptors_pipes(&limit, 1), fault)) {
        server.job = calloc(1, setup.ops->size);
        if (server.job != NULL) {
            *server.job = setup;
            run_job(&server, fault);
        } else {
            fault_record(fault, STATUS_REFUSED, 0, "out of memory");
        }
    }
    worker_destroy(&server.worker);
    descriptors_restore(&limit);
    return server.fatal_signal;
}

/* What no rule gives to somebody else belongs to --user. */
static bool give_listeners(const char *user, const struct rule_set *rules, struct fault *fault)
{
    struct owner owner = {.name = user};

    if (!owner_find(&owner, fault))
        return false;
    for (size_t i = 0; i < rules->count; i++) {
        if (rules->rules[i]->options.net.owner.name == NULL)
            rules->rules[i]->options.net.owner = owner;
    }
    return true;
}

static bool load(struct job *setup, struct tls_store *store, usec deadline, struct log *log,
                 struct fault *fault)
{
    const struct server_options *options = setup->options;

    if (!setup->loader.load(setup->loader.data, setup->rules, fault))
        return false;
    setup->ops = options->job;
    signals_hold(setup->ops->reload != NULL && !options->dry_run);
    return privileges_check(options->user, fault) &&
           prepare_rules(setup->rules, setup->shared_tls, deadline, fault) &&
           give_listeners(options->user, setup->rules, fault) &&
           tls_store_watch(store, log, fault) &&
           (!options->dry_run ||
            (registries_check(setup->rules, log, fault) && dry_run(setup, deadline, fault)));
}

/* A file may be a FIFO whose writer never comes. A check that runs out of time has failed. */
static bool load_in_time(struct job *setup, struct tls_store *store, usec deadline, struct log *log,
                         struct fault *fault)
{
    signals_interrupt_from(deadline);
    const bool is_loaded = load(setup, store, deadline, log, fault);
    if (!signals_end_interruptions() || is_loaded)
        return is_loaded;
    const bool checks = setup->ops != NULL && setup->rules->rules[0]->targets[0].is_checked;
    return FAIL(fault, checks ? STATUS_REFUSED : STATUS_TIMEOUT,
                "timed out while starting: --max-time %s is over",
                text_duration(setup->options->max_time).text);
}

int server_run(const struct server_options *options, struct rule_set *rules,
               struct rule_loader loader, struct log *log, struct fault *fault)
{
    const usec started = clock_now();
    const usec deadline = options->max_time != UNSET && options->max_time != FOREVER
                              ? started + options->max_time
                              : FOREVER;
    struct tls_shared shared_tls = {0};
    struct job setup = {
        .options = options, .rules = rules, .loader = loader, .shared_tls = &shared_tls};
    struct tls_store *store = tls_store_open(&shared_tls, options->passphrases);
    int fatal_signal = 0;

    if (store == NULL) {
        fault_record(fault, STATUS_REFUSED, 0, "out of memory");
        return 0;
    }
    if (options->max_time != UNSET)
        log->deadline = deadline;
    const bool is_valid = load_in_time(&setup, store, deadline, log, fault);
    if (is_valid)
        announce_notice(log, rules);
    if (is_valid && !options->dry_run)
        fatal_signal = run_rules(setup, started, log, fault);
    else if (is_valid && !log->options.quiet)
        log_notice(log, "valid", "%zu rule%s valid", rules->count,
                   rules->count > 1 ? "s are" : " is");
    tls_store_close(store);
    tls_shared_destroy(&shared_tls);
    return fatal_signal;
}
