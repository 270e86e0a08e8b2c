#include "server/redial.h"

#include <stdio.h>
#include <stdlib.h>

#include "server/service_log.h"

#define FIRST_PAUSE (50 * MILLISECOND)
#define LONGEST_PAUSE (2 * SECOND)

/* A connection that ends sooner was only another try: the pause goes on growing. */
#define LASTING (2 * SECOND)

/* A device never finishes, so in a drain its connection ends at a pause of this length. */
#define DRAIN_QUIET (500 * MILLISECOND)

struct redial {
    struct connection_owner owner;
    struct worker *worker;
    struct admission *admission;
    long descriptors; /* taken from the budget for good, so that no crowd gets them between tries */
    struct rule *rule;
    struct connection *connection; /* NULL between tries */
    struct timer next_try;
    struct timer lasting;
    struct timer drain;
    usec pause;
    uint64_t bytes_seen; /* at the drain's last look */
    bool is_open;
    bool was_brief; /* the last connection that was opened */
    bool is_stopped;
    struct fault cause; /* of the current try's end; with no text if that was clean */
    /* What the log last said. */
    enum { TOLD_NOTHING, TOLD_UP, TOLD_DOWN } told;
    struct fault told_cause;
};

static struct redial *redial_of(struct connection_owner *owner)
{
    return CONTAINER_OF(owner, struct redial, owner);
}

/* The log. */

static void tell(struct redial *redial, const char *event, const char *state)
{
    const char *name = redial->owner.stats.name.text;
    char members[LOG_LINE_MAX / 2];
    struct text fields = text_on(members, sizeof members);

    log_add_field(&fields, "rule", name);
    log_write(redial->worker->loop.log, (struct log_entry){event, LOG_PREFIXED, members}, "%s: %s",
              name, state);
}

static void tell_up(struct redial *redial)
{
    if (redial->told != TOLD_UP && !redial->worker->loop.log->options.quiet)
        tell(redial, "up", "connected");
    redial->told = TOLD_UP;
}

static void tell_down(struct redial *redial)
{
    const bool has_failed = redial->cause.status != STATUS_OK;
    char state[sizeof redial->cause.text + sizeof "; trying again"];

    if (redial->told == TOLD_DOWN && strcmp(redial->cause.text, redial->told_cause.text) == 0)
        return;
    redial->told = TOLD_DOWN;
    redial->told_cause = redial->cause;
    snprintf(state, sizeof state, "%s%s", has_failed ? redial->cause.text : "closed",
             redial->is_stopped ? "" : "; trying again");
    if (has_failed || (!redial->worker->loop.log->options.quiet && !redial->is_stopped))
        tell(redial, "down", state);
}

/* One try. */

static void on_lasting(struct timer *timer)
{
    struct redial *redial = CONTAINER_OF(timer, struct redial, lasting);

    redial->was_brief = false;
    redial->pause = FIRST_PAUSE;
    tell_up(redial);
}

static void on_start(struct connection *connection)
{
    redial_of(connection->owner)->connection = connection;
}

/* A peer that takes each connection only to drop it is not news every time. */
static void on_open(const struct connection *connection)
{
    struct redial *redial = redial_of(connection->owner);

    if (!redial->was_brief)
        tell_up(redial);
    redial->is_open = redial->was_brief = true;
    timer_start(&redial->lasting, LASTING);
}

/* A target that failed before the last one is left out: it would be told at each try. */
static void on_error(const struct connection *connection, const struct fault *fault)
{
    struct redial *redial = redial_of(connection->owner);

    if (connection->state == CONNECTION_CLOSING && redial->cause.status == STATUS_OK)
        redial->cause = *fault;
}

static void on_end(const struct connection *connection, const struct connection_result *result)
{
    struct redial *redial = redial_of(connection->owner);

    timer_stop(&redial->lasting);
    timer_stop(&redial->drain);
    redial->cause = result->fault;
    if (redial->is_open && connection_log(connection)->options.verbose)
        service_log_end(connection, result);
    else if (connection_has_failed(result))
        counters_add(connection_counters(connection), COUNTER_FAILED, 1);
}

static void on_close(struct connection_owner *owner, const struct rule *rule)
{
    struct redial *redial = redial_of(owner);

    timer_stop(&redial->drain);
    redial->connection = NULL;
    redial->is_open = false;
    tell_down(redial);
    if (!redial->is_stopped)
        timer_start(&redial->next_try, redial->pause);
    redial->pause = usec_min(2 * redial->pause, LONGEST_PAUSE);
    admission_leave(redial->admission, 0);
}

static void on_next_try(struct timer *timer)
{
    struct redial *redial = CONTAINER_OF(timer, struct redial, next_try);
    struct counters *counters = redial->owner.stats.counters;

    counters_add(counters, COUNTER_ACCEPTED, 1);
    admission_enter(redial->admission, 0);
    if (connection_start(redial->worker, redial->rule, &redial->owner, (struct accepted){0}))
        return;
    counters_add(counters, COUNTER_FAILED, 1);
    counters_add(counters, COUNTER_ENDED, 1);
    fault_record(&redial->cause, STATUS_REFUSED, 0, "out of memory");
    on_close(&redial->owner, redial->rule);
}

/* Stopping. */

static uint64_t bytes_moved(const struct redial *redial)
{
    const struct counters *counters = redial->owner.stats.counters;

    return counters_get(counters, COUNTER_BYTES_IN) + counters_get(counters, COUNTER_BYTES_OUT);
}

static void await_pause(struct redial *redial)
{
    redial->bytes_seen = bytes_moved(redial);
    timer_start_deadline(&redial->drain, DRAIN_QUIET);
}

static void on_drain_look(struct timer *timer)
{
    struct redial *redial = CONTAINER_OF(timer, struct redial, drain);

    if (bytes_moved(redial) != redial->bytes_seen)
        await_pause(redial);
    else
        connection_cancel(redial->connection);
}

void redial_stop(struct redial *redial, bool drains)
{
    redial->is_stopped = true;
    timer_stop(&redial->next_try);
    if (redial->connection == NULL)
        return;
    if (!drains || !redial->is_open)
        connection_cancel(redial->connection);
    else if (rule_has_device(redial->rule))
        await_pause(redial);
}

struct redial *redial_new(struct worker *worker, const struct service_stats *stats,
                          struct admission *admission, long descriptors)
{
    static const struct connection_hooks hooks = {.on_start = on_start,
                                                  .on_open = on_open,
                                                  .on_error = on_error,
                                                  .on_end = on_end,
                                                  .on_close = on_close};
    struct redial *redial = malloc(sizeof *redial);

    if (redial == NULL)
        return NULL;
    *redial =
        (struct redial){.owner = {.hooks = &hooks, .stats = *stats, .needs_main_thread = true},
                        .worker = worker,
                        .admission = admission,
                        .descriptors = descriptors,
                        .pause = FIRST_PAUSE};
    budget_add(admission->budget, -descriptors);
    timer_init(&redial->next_try, &worker->loop.timers, on_next_try);
    timer_init(&redial->lasting, &worker->loop.timers, on_lasting);
    timer_init(&redial->drain, &worker->loop.timers, on_drain_look);
    return redial;
}

void redial_set_rule(struct redial *redial, struct rule *rule)
{
    if (redial->rule == NULL)
        timer_start(&redial->next_try, 0);
    redial->rule = rule;
}

void redial_free(struct redial *redial)
{
    if (redial == NULL)
        return;
    budget_add(redial->admission->budget, redial->descriptors);
    free(redial);
}
