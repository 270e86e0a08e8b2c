#include "connection/failover.h"

#include <errno.h>

/* What a try gets that starts as the wait ends. With less, its timeout would hide the real cause.
 */
#define LAST_TRY_TIMEOUT SECOND

static void on_opened(struct opener *opener);

static bool waits(const struct failover *failover)
{
    return failover->rule->options.wait != UNSET && endpoint_can_be_down(failover->target);
}

static usec wait_left(const struct failover *failover)
{
    return failover->rule->options.wait - (clock_now() - failover->started);
}

static bool has_spare(const struct failover *failover)
{
    return !failover->is_for_left && balance_has_next(failover->rule, &failover->tour);
}

static void try_next(struct failover *failover)
{
    struct rule *rule = failover->rule;

    failover->target = failover->is_for_left ? &rule->left : balance_next(rule, &failover->tour);
    const bool is_retried = has_spare(failover) || waits(failover);
    usec timeout =
        rule_connect_timeout(rule, is_retried ? RETRIED_CONNECT_TIMEOUT : DEFAULT_CONNECT_TIMEOUT);
    if (waits(failover))
        timeout = usec_min(timeout, usec_max(wait_left(failover), LAST_TRY_TIMEOUT));
    opener_start(&failover->opener, failover->target, NULL, timeout, on_opened);
}

static void start_tour(struct failover *failover)
{
    if (!failover->is_for_left)
        failover->tour = balance_begin(failover->rule);
    try_next(failover);
}

static void on_pause_over(struct timer *timer)
{
    struct failover *failover = CONTAINER_OF(timer, struct failover, pause);

    failover->is_first_tour = false;
    failover->tour_started = clock_now();
    start_tour(failover);
}

/* A client that has only closed may have left a request to deliver. */
static bool has_lost_client(const struct failover *failover)
{
    const int error = failover->client != NULL ? stream_failure(failover->client) : 0;

    return error != 0 && error != EPIPE;
}

static bool has_next_tour(const struct failover *failover)
{
    return waits(failover) && wait_left(failover) > 0 && !has_lost_client(failover);
}

static void pause_before_tour(struct failover *failover)
{
    const usec now = clock_now();
    const usec interval = rule_wait_interval(failover->rule, now - failover->started);

    timer_start(&failover->pause,
                usec_min(interval - (now - failover->tour_started), wait_left(failover)));
}

static void on_opened(struct opener *opener)
{
    struct failover *failover = CONTAINER_OF(opener, struct failover, opener);
    const bool is_last = opener->is_open || !(has_spare(failover) || has_next_tour(failover));

    balance_report(failover->target, opener->is_open);
    if (is_last || failover->is_first_tour)
        failover->on_try(failover, is_last);
    if (is_last)
        return;
    if (has_spare(failover))
        try_next(failover);
    else
        pause_before_tour(failover);
}

void failover_init(struct failover *failover, struct rule *rule, struct resolver *resolver,
                   struct counters *counters)
{
    failover->rule = rule;
    opener_init(&failover->opener, resolver, counters);
    timer_init(&failover->pause, &resolver->loop->timers, on_pause_over);
}

static void start(struct failover *failover, bool is_for_left, struct stream *client,
                  failover_report *on_try)
{
    failover->is_for_left = is_for_left;
    failover->client = client;
    failover->on_try = on_try;
    failover->is_first_tour = true;
    failover->started = failover->tour_started = clock_now();
    start_tour(failover);
}

void failover_dial_left(struct failover *failover, failover_report *on_try)
{
    start(failover, true, NULL, on_try);
}

void failover_start(struct failover *failover, struct stream *client, failover_report *on_try)
{
    start(failover, false, client, on_try);
}

void failover_cancel(struct failover *failover)
{
    timer_stop(&failover->pause);
    opener_cancel(&failover->opener);
}
