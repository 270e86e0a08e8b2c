#include "check/check.h"

#include <stdlib.h>

#include "check/series.h"
#include "util/shuffle.h"

#define REPEAT_INTERVAL SECOND
#define STATUS_INTERVAL (200 * MILLISECOND)

enum { IN_FLIGHT_MAX = 512, DESCRIPTORS_KEPT = 16 };

struct check;

/* One target's rounds. A round tries each of its ports once. */
struct check_target {
    struct list node; /* in the queue while its round has ports to start */
    struct check *check;
    size_t index;
    uint16_t *order; /* of its ports, with -r; else NULL */
    size_t started;
    size_t finished;
    usec round_started;
    struct timer pause;
};

struct running_attempt {
    struct list node;
    struct check_target *target;
    struct attempt attempt;
};

struct check {
    struct job job;
    const struct rule *rule;
    struct check_results results;
    struct check_target *targets;
    struct series *series; /* with --repeat, one for each target; else NULL */
    struct list queue;
    struct list attempts;
    long room; /* for more attempts */
    size_t passed;
    size_t settled;
    bool is_concluded;
    usec started;
    struct timer deadline;
    struct timer status;
};

static void on_attempt(struct attempt *attempt);

static struct check *check_of(struct job *job)
{
    return CONTAINER_OF(job, struct check, job);
}

static struct target_result *result_of(const struct check_target *target)
{
    return &target->check->results.items[target->index];
}

static bool has_passed(const struct check *check)
{
    return check->passed == check->rule->target_count ||
           (check->rule->options.any && check->passed > 0);
}

static void remove_attempt(struct check *check, struct running_attempt *running)
{
    counters_add(&check->job.counters, COUNTER_ENDED, 1);
    list_remove(&running->node);
    check->room++;
    free(running);
}

static void halt(struct check *check)
{
    check->job.is_done = true;
    timer_stop(&check->deadline);
    timer_stop(&check->status);
    for (size_t i = 0; check->targets != NULL && i < check->rule->target_count; i++)
        timer_stop(&check->targets[i].pause);
    LIST_EACH (node, &check->attempts) {
        struct running_attempt *running = CONTAINER_OF(node, struct running_attempt, node);

        attempt_cancel(&running->attempt);
        remove_attempt(check, running);
    }
}

/* A round that is under way is not counted. */
static bool conclude_series(struct check *check)
{
    bool passed = true;

    for (size_t i = 0; i < check->rule->target_count; i++) {
        series_summarize(&check->series[i], &check->results, &check->results.items[i]);
        passed &= series_has_passed(&check->series[i]);
    }
    return passed;
}

static bool conclude_results(struct check *check)
{
    for (size_t i = 0; i < check->rule->target_count; i++) {
        if (!check->results.items[i].is_final)
            check->results.items[i].took = clock_now() - check->started;
    }
    check_results_conclude(&check->results, has_passed(check));
    return has_passed(check);
}

static void conclude(struct check *check)
{
    halt(check);
    check->is_concluded = true;
    const bool passed = check->series != NULL ? conclude_series(check) : conclude_results(check);
    check->job.fault = (struct fault){.status = passed ? STATUS_OK : STATUS_REFUSED};
    check_results_flush(&check->job.fault);
}

static uint16_t next_port(struct check_target *target)
{
    const size_t turn = target->started++;

    return (uint16_t)(result_of(target)->address->port +
                      (target->order != NULL ? target->order[turn] : turn));
}

static void launch(struct check *check)
{
    while (check->room > 0 && !list_is_empty(&check->queue) && !check->job.is_done) {
        struct check_target *target = CONTAINER_OF(check->queue.next, struct check_target, node);
        const struct endpoint *endpoint = &check->rule->targets[target->index];
        struct running_attempt *running = malloc(sizeof *running);

        if (running == NULL) {
            halt(check);
            fault_record(&check->job.fault, STATUS_REFUSED, 0, "out of memory");
            return;
        }
        running->target = target;
        if (target->started == 0)
            target->round_started = clock_now();
        list_append(&check->attempts, &running->node);
        check->room--;
        counters_add(&check->job.counters, COUNTER_ACCEPTED, 1);
        attempt_start(&running->attempt, check->job.worker, check->rule, endpoint,
                      next_port(target), on_attempt);
        list_remove(&target->node);
        if (target->started < result_of(target)->port_count)
            list_append(&check->queue, &target->node);
    }
}

static void queue_round(struct check_target *target)
{
    target->started = target->finished = result_of(target)->passes = 0;
    list_append(&target->check->queue, &target->node);
}

static void on_pause_over(struct timer *timer)
{
    struct check_target *target = CONTAINER_OF(timer, struct check_target, pause);

    queue_round(target);
    launch(target->check);
}

/* The pause counts from the start of the last try, which may have taken a while itself. */
static usec choose_pause(const struct check_target *target, const struct attempt *last)
{
    const struct check *check = target->check;
    const struct rule_options *options = &check->rule->options;
    const usec now = clock_now();

    if (check->series != NULL)
        return (options->interval != UNSET ? options->interval : REPEAT_INTERVAL) -
               (now - target->round_started);
    return rule_wait_interval(check->rule, now - check->started) - (now - last->started);
}

static void settle(struct check_target *target, bool passed)
{
    struct check *check = target->check;
    struct target_result *result = result_of(target);

    list_remove(&target->node);
    result->passed = passed;
    result->is_final = true;
    result->took = clock_now() - check->started;
    check->passed += passed;
    check->settled++;
}

/* Returns whether it was the target's last round. */
static bool add_to_series(struct check_target *target, bool passed)
{
    struct check *check = target->check;
    struct series *series = &check->series[target->index];
    struct target_result *result = result_of(target);

    result->passed = passed;
    result->took = clock_now() - target->round_started;
    series_note(series, &check->results, result);
    if (!check_results_flush(&check->job.fault))
        check->job.is_done = true;
    return series->rounds == check->rule->options.repeat;
}

/* One try scans a range to its end, for the record. A wait is over at the first open port. */
static void judge_round(struct check_target *target, const struct attempt *last)
{
    const struct rule_options *options = &target->check->rule->options;
    const struct target_result *result = result_of(target);
    const bool is_over = target->finished == result->port_count;
    const bool passed = result->passes >= (options->closed ? result->port_count : 1);
    const bool is_settled = options->wait != UNSET ? passed
                                                   : is_over && (options->repeat == UNSET ||
                                                                 add_to_series(target, passed));

    if (is_settled)
        settle(target, passed);
    else if (is_over)
        timer_start(&target->pause, choose_pause(target, last));
}

static void on_attempt(struct attempt *attempt)
{
    struct running_attempt *running = CONTAINER_OF(attempt, struct running_attempt, attempt);
    struct check_target *target = running->target;
    struct check *check = target->check;

    counters_add(&check->job.counters, COUNTER_FAILED, !attempt->passed);
    target->finished++;
    if (!result_of(target)->is_final) {
        check_results_note(&check->results, result_of(target), attempt);
        judge_round(target, attempt);
    }
    remove_attempt(check, running);
    if (check->job.is_done)
        return;
    if (check->series == NULL)
        check_results_print_ready(&check->results);
    if (check->settled == check->rule->target_count || has_passed(check))
        conclude(check);
    else
        launch(check);
}

/* An earlier failure says more about a target than that its last try was cut short. */
static void give_up(struct check *check)
{
    check->job.is_done = true;
    LIST_EACH (node, &check->attempts) {
        struct running_attempt *running = CONTAINER_OF(node, struct running_attempt, node);

        if (result_of(running->target)->fault.text[0] == '\0')
            attempt_expire(&running->attempt);
    }
    conclude(check);
}

static void on_deadline(struct timer *timer)
{
    give_up(CONTAINER_OF(timer, struct check, deadline));
}

static void on_status(struct timer *timer)
{
    const struct check *check = CONTAINER_OF(timer, struct check, status);

    check_results_show_status(&check->results, clock_now() - check->started);
    timer_start(timer, STATUS_INTERVAL);
}

static bool shuffle_ports(struct check *check)
{
    for (size_t i = 0; i < check->rule->target_count; i++) {
        check->targets[i].order = shuffle_new(check->results.items[i].port_count);
        if (check->targets[i].order == NULL)
            return false;
    }
    return true;
}

static bool check_start(struct job *job)
{
    struct check *check = check_of(job);
    const struct rule *rule = check->rule;
    struct log *log = job_log(job);

    check->started = clock_now();
    if (!check_results_init(&check->results, rule, log))
        return FAIL_MEMORY(&job->fault);
    if (rule->options.repeat != UNSET) {
        check->series = calloc(rule->target_count, sizeof *check->series);
        if (check->series == NULL)
            return FAIL_MEMORY(&job->fault);
    }
    check->targets = calloc(rule->target_count, sizeof *check->targets);
    if (check->targets == NULL)
        return FAIL_MEMORY(&job->fault);
    for (size_t i = 0; i < rule->target_count; i++) {
        check->targets[i] = (struct check_target){.check = check, .index = i};
        timer_init(&check->targets[i].pause, &job->worker->loop.timers, on_pause_over);
        queue_round(&check->targets[i]);
    }
    if (rule->options.shuffles && !shuffle_ports(check))
        return FAIL_MEMORY(&job->fault);
    if (rule->options.wait != UNSET) {
        timer_start_deadline(&check->deadline, rule->options.wait);
        if (log_is_terminal(log) && !log->options.quiet)
            timer_start(&check->status, STATUS_INTERVAL);
    }
    launch(check);
    return true;
}

/* A signal and --max-time are both the end of a series, and no failure of it. */
static void check_stop(struct job *job)
{
    struct check *check = check_of(job);
    const bool is_timed_out = job->fault.status == STATUS_TIMEOUT;

    if (check->series != NULL && !check->is_concluded &&
        (is_timed_out || job->fault.status == STATUS_OK))
        conclude(check);
    else if (is_timed_out)
        give_up(check);
    else
        halt(check);
}

static void check_destroy(struct job *job)
{
    struct check *check = check_of(job);

    check_results_destroy(&check->results);
    for (size_t i = 0; check->targets != NULL && i < check->rule->target_count; i++)
        free(check->targets[i].order);
    free(check->targets);
    free(check->series);
}

static void check_init(struct job *job)
{
    struct check *check = check_of(job);

    check->rule = job->rules->rules[0];
    job->ends_by_signal = check->rule->options.repeat != UNSET;
    /* A name may have an attempt under way in each family. */
    check->room = (long)usec_clamp((job->limit->usable - DESCRIPTORS_KEPT) / 2, 1, IN_FLIGHT_MAX);
    list_init(&check->queue);
    list_init(&check->attempts);
    timer_init(&check->deadline, &job->worker->loop.timers, on_deadline);
    timer_init(&check->status, &job->worker->loop.timers, on_status);
}

const struct job_ops check_job = {.size = sizeof(struct check),
                                  .init = check_init,
                                  .start = check_start,
                                  .stop = check_stop,
                                  .destroy = check_destroy};
