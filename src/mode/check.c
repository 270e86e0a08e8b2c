/* -z: probes all targets at once, and with --wait again and again, until they pass. */
#include "mode/job.h"

#include <stdlib.h>

#include "mode/findings.h"

/* A service that is starting is most likely to come up at once. */
#define EAGER_FOR SECOND
#define EAGER_INTERVAL (20 * MILLISECOND)
#define DEFAULT_INTERVAL (250 * MILLISECOND)
#define STATUS_INTERVAL (200 * MILLISECOND)

enum { IN_FLIGHT_MAX = 512, DESCRIPTORS_KEPT = 16 };

struct check;

/* One target's rounds. A round tries each of its ports once. */
struct quest {
    struct list node; /* in the queue while its round has ports to start */
    struct check *check;
    size_t index;
    size_t started;
    size_t finished;
    struct timer pause;
};

struct flight {
    struct list node;
    struct quest *quest;
    struct probe probe;
};

struct check {
    struct job job;
    const struct rule *rule;
    struct findings findings;
    struct quest *quests;
    struct list queue;
    struct list flights;
    long room; /* for more flights */
    size_t passed;
    size_t settled;
    usec started;
    struct timer deadline;
    struct timer status;
};

static void on_probe(struct probe *probe);

static struct check *check_of(struct job *job)
{
    return OWNER(job, struct check, job);
}

static struct finding *finding_of(const struct quest *quest)
{
    return &quest->check->findings.items[quest->index];
}

static bool has_passed(const struct check *check)
{
    return check->passed == check->rule->target_count ||
           (check->rule->options.any && check->passed > 0);
}

static void land(struct check *check, struct flight *flight)
{
    tally_add(&check->job.tally, COUNTER_ENDED, 1);
    list_remove(&flight->node);
    check->room++;
    free(flight);
}

static void halt(struct check *check)
{
    check->job.is_done = true;
    timer_stop(&check->deadline);
    timer_stop(&check->status);
    for (size_t i = 0; check->quests != NULL && i < check->rule->target_count; i++)
        timer_stop(&check->quests[i].pause);
    LIST_EACH (node, &check->flights) {
        struct flight *flight = OWNER(node, struct flight, node);

        probe_cancel(&flight->probe);
        land(check, flight);
    }
}

static void conclude(struct check *check)
{
    halt(check);
    for (size_t i = 0; i < check->rule->target_count; i++) {
        if (!check->findings.items[i].is_final)
            check->findings.items[i].took = clock_now() - check->started;
    }
    check->job.fault = (struct fault){.status = has_passed(check) ? STATUS_OK : STATUS_REFUSED};
    findings_conclude(&check->findings, has_passed(check), &check->job.fault);
}

/* Targets take turns, so that a long range holds up no other. */
static void launch(struct check *check)
{
    while (check->room > 0 && !list_is_empty(&check->queue) && !check->job.is_done) {
        struct quest *quest = OWNER(check->queue.next, struct quest, node);
        const struct target *target = &check->rule->targets[quest->index];
        struct flight *flight = malloc(sizeof *flight);

        if (flight == NULL) {
            halt(check);
            fault_record(&check->job.fault, STATUS_REFUSED, 0, "out of memory");
            return;
        }
        flight->quest = quest;
        list_append(&check->flights, &flight->node);
        check->room--;
        tally_add(&check->job.tally, COUNTER_ACCEPTED, 1);
        probe_start(&flight->probe, check->job.worker, check->rule, target,
                    (uint16_t)(target->address.port + quest->started++), on_probe);
        list_remove(&quest->node);
        if (quest->started < finding_of(quest)->port_count)
            list_append(&check->queue, &quest->node);
    }
}

static void queue_round(struct quest *quest)
{
    quest->started = quest->finished = finding_of(quest)->passes = 0;
    list_append(&quest->check->queue, &quest->node);
}

static void on_pause_over(struct timer *timer)
{
    struct quest *quest = OWNER(timer, struct quest, pause);

    queue_round(quest);
    launch(quest->check);
}

/* The pause counts from the start of the last try, which may have taken a while itself. */
static usec choose_pause(const struct check *check, const struct probe *last)
{
    const usec chosen = check->rule->options.interval;
    const usec interval = chosen != UNSET ? chosen : DEFAULT_INTERVAL;
    const usec now = clock_now();

    return (now - check->started < EAGER_FOR ? usec_min(EAGER_INTERVAL, interval) : interval) -
           (now - last->started);
}

static void settle(struct quest *quest, bool passed)
{
    struct check *check = quest->check;
    struct finding *finding = finding_of(quest);

    list_remove(&quest->node);
    finding->passed = passed;
    finding->is_final = true;
    finding->took = clock_now() - check->started;
    check->passed += passed;
    check->settled++;
}

/* One try scans a range to its end, for the record. A wait is over at the first open port. */
static void judge_round(struct quest *quest, const struct probe *last)
{
    const struct rule_options *options = &quest->check->rule->options;
    const struct finding *finding = finding_of(quest);
    const bool is_over = quest->finished == finding->port_count;
    const bool passed = finding->passes >= (options->closed ? finding->port_count : 1);

    if (options->wait == UNSET ? is_over : passed)
        settle(quest, passed);
    else if (is_over)
        timer_start(&quest->pause, choose_pause(quest->check, last));
}

static void on_probe(struct probe *probe)
{
    struct flight *flight = OWNER(probe, struct flight, probe);
    struct quest *quest = flight->quest;
    struct check *check = quest->check;

    tally_add(&check->job.tally, COUNTER_FAILED, !probe->passed);
    quest->finished++;
    if (!finding_of(quest)->is_final) {
        findings_note(&check->findings, finding_of(quest), probe);
        judge_round(quest, probe);
    }
    land(check, flight);
    if (check->job.is_done)
        return;
    findings_print_ready(&check->findings);
    if (check->settled == check->rule->target_count || has_passed(check))
        conclude(check);
    else
        launch(check);
}

/* An earlier failure says more about a target than that its last try was cut short. */
static void give_up(struct check *check)
{
    check->job.is_done = true;
    LIST_EACH (node, &check->flights) {
        struct flight *flight = OWNER(node, struct flight, node);

        if (finding_of(flight->quest)->fault.text[0] == '\0')
            probe_expire(&flight->probe);
    }
    conclude(check);
}

static void on_deadline(struct timer *timer)
{
    give_up(OWNER(timer, struct check, deadline));
}

static void on_status(struct timer *timer)
{
    const struct check *check = OWNER(timer, struct check, status);

    findings_show_status(&check->findings, clock_now() - check->started);
    timer_start(timer, STATUS_INTERVAL);
}

static bool check_start(struct job *job)
{
    struct check *check = check_of(job);
    const struct rule *rule = check->rule;
    struct log *log = job_log(job);

    check->started = clock_now();
    if (findings_init(&check->findings, rule, log))
        check->quests = calloc(rule->target_count, sizeof *check->quests);
    if (check->quests == NULL)
        return FAIL_MEMORY(&job->fault);
    for (size_t i = 0; i < rule->target_count; i++) {
        check->quests[i] = (struct quest){.check = check, .index = i};
        timer_init(&check->quests[i].pause, job->worker->loop.ae, on_pause_over);
        queue_round(&check->quests[i]);
    }
    if (rule->options.wait != UNSET) {
        timer_start(&check->deadline, rule->options.wait);
        if (log_is_terminal(log) && !log->options.quiet)
            timer_start(&check->status, STATUS_INTERVAL);
    }
    launch(check);
    return true;
}

static void check_stop(struct job *job)
{
    if (job->fault.status == STATUS_TIMEOUT)
        give_up(check_of(job));
    else
        halt(check_of(job));
}

static void check_destroy(struct job *job)
{
    struct check *check = check_of(job);

    findings_destroy(&check->findings);
    free(check->quests);
    free(check);
}

struct job *check_new(struct worker *worker, const struct rule *rule, long descriptor_limit)
{
    static const struct job_ops ops = {
        .start = check_start, .stop = check_stop, .destroy = check_destroy};
    struct check *check = job_new(sizeof *check, &ops, worker);

    if (check == NULL)
        return NULL;
    check->rule = rule;
    /* A name may have an attempt under way in each family. */
    check->room = (long)usec_clamp((descriptor_limit - DESCRIPTORS_KEPT) / 2, 1, IN_FLIGHT_MAX);
    list_init(&check->queue);
    list_init(&check->flights);
    timer_init(&check->deadline, worker->loop.ae, on_deadline);
    timer_init(&check->status, worker->loop.ae, on_status);
    return &check->job;
}
