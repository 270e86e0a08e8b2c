/* The job of one connection: dialled, or accepted; or with -k one accepted after another. */
#include "server/job.h"

#include "connection/announce.h"
#include "report/progress.h"
#include "server/acceptor.h"
#include "transport/stdio.h"
#include "util/fd.h"

struct single {
    struct job job;
    struct rule *rule;
    struct connection_owner owner;
    struct acceptor acceptor;
    struct progress progress;
    bool shows_progress;
    bool is_busy;
    bool is_last; /* no connection follows the current one */
};

static struct single *single_of(struct job *job)
{
    return CONTAINER_OF(job, struct single, job);
}

static struct single *owner_of(const struct connection *connection)
{
    return CONTAINER_OF(connection->owner, struct single, owner);
}

static void on_open(const struct connection *connection)
{
    struct single *single = owner_of(connection);
    struct job *job = &single->job;

    if (single->rule->options.progress && !single->shows_progress)
        progress_start(&single->progress, &job->worker->loop.timers, job_log(job), &job->counters,
                       stdio_input_size());
    single->shows_progress = single->rule->options.progress;
}

/* The first failure is the cause. */
static void note_failure(const struct connection *connection, const struct fault *fault,
                         bool ends_run)
{
    struct single *single = owner_of(connection);
    const struct log_subject subject = connection_subject(connection);

    if (!ends_run) {
        log_limited_about(job_log(&single->job), &single->owner.stats.errors, &subject, "%s",
                          fault->text);
    } else if (single->job.fault.status == STATUS_OK) {
        single->job.fault = *fault;
        log_blame(job_log(&single->job), &subject);
    }
}

/* While the right side is being opened, there is another target to try. */
static void on_error(const struct connection *connection, const struct fault *fault)
{
    struct single *single = owner_of(connection);

    note_failure(connection, fault,
                 single->is_last && connection->state != CONNECTION_OPENING_RIGHT);
}

/* If stdin or stdout is to blame, another client would fare no better. */
static void on_end(const struct connection *connection, const struct connection_result *result)
{
    struct single *single = owner_of(connection);

    single->is_last |= result->blames_right;
    if (result->fault.status == STATUS_OK)
        return;
    counters_add(&single->job.counters, COUNTER_FAILED, 1);
    note_failure(connection, &result->fault, single->is_last);
}

static void on_close(struct connection_owner *owner, const struct rule *rule)
{
    struct single *single = CONTAINER_OF(owner, struct single, owner);

    single->is_busy = owner->has_waiting_client = false;
    single->job.is_done |= single->is_last;
    if (!single->job.is_done)
        acceptor_resume(&single->acceptor);
}

static bool connect_to(struct single *single, struct accepted client)
{
    single->is_busy = true;
    if (connection_start(single->job.worker, single->rule, &single->owner, client))
        return true;
    single->job.is_done = true;
    return FAIL_MEMORY(&single->job.fault);
}

static bool has_room(const struct acceptor *acceptor)
{
    const struct single *single = CONTAINER_OF(acceptor->stats, struct single, owner.stats);

    return !single->is_busy && !single->job.is_done;
}

/* A stream of datagrams takes the listener's sockets over. */
static void on_client(struct acceptor *acceptor, struct accepted client)
{
    struct single *single = CONTAINER_OF(acceptor, struct single, acceptor);

    if (stream_can(client.stream, STREAM_MESSAGES))
        acceptor_pause(acceptor);
    else if (single->is_last)
        acceptor_close(acceptor);
    connect_to(single, client);
}

static void on_pause(struct acceptor *acceptor, int error)
{
    struct single *single = CONTAINER_OF(acceptor, struct single, acceptor);

    single->owner.has_waiting_client = single->is_busy;
    if (error == 0)
        return;
    fault_record(&single->job.fault, STATUS_REFUSED, error, "can't accept a client on %s",
                 address_name(&acceptor->listener.address).text);
    single->job.is_done = true;
}

static void single_init(struct job *job)
{
    static const struct connection_hooks connection_hooks = {
        .on_open = on_open, .on_error = on_error, .on_end = on_end, .on_close = on_close};
    static const struct acceptor_hooks acceptor_hooks = {has_room, on_client, on_pause};
    struct single *single = single_of(job);

    single->rule = job->rules->rules[0];
    single->is_last = !single->rule->end_policy.serves_in_turn;
    single->owner = (struct connection_owner){
        .hooks = &connection_hooks, .stats = {.counters = &job->counters, .worker_count = 1}};
    single->owner.stats.name = transport_name(&single->rule->left, false);
    acceptor_init(&single->acceptor, &job->worker->loop, &single->owner.stats, &acceptor_hooks);
}

static bool single_bind(struct job *job)
{
    struct single *single = single_of(job);

    /* This keeps the descriptors that we inherited from the command. */
    if (single->rule->command != NULL)
        fd_survey(job->limit->usable);
    return registries_claim(&job->registries, single->rule, &job->fault) &&
           (!single->rule->left.listens ||
            acceptor_bind(&single->acceptor, single->rule, false, &job->fault));
}

static bool single_start(struct job *job)
{
    struct single *single = single_of(job);

    registries_commit(&job->registries);
    if (!single->rule->left.listens) {
        counters_add(&job->counters, COUNTER_ACCEPTED, 1);
        return connect_to(single, (struct accepted){0});
    }
    acceptor_resume(&single->acceptor);
    announce_pin(job_log(job), single->rule);
    announce_listener(job_log(job), single->rule, &single->acceptor.listener);
    return true;
}

static void single_stop(struct job *job)
{
    struct single *single = single_of(job);

    job->is_done = true;
    acceptor_pause(&single->acceptor);
    connection_end_all(job->worker);
    if (single->shows_progress)
        progress_finish(&single->progress);
}

static void single_destroy(struct job *job)
{
    log_flush_limit(job_log(job), &single_of(job)->owner.stats.errors);
    acceptor_close(&single_of(job)->acceptor);
}

const struct job_ops single_job = {.size = sizeof(struct single),
                                   .init = single_init,
                                   .bind = single_bind,
                                   .start = single_start,
                                   .stop = single_stop,
                                   .destroy = single_destroy};
