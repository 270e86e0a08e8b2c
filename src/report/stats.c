#include "report/stats.h"

#include <inttypes.h>
#include <stdlib.h>

const usec connect_bounds[] = {
    MILLISECOND / 2,  MILLISECOND,       5 * MILLISECOND,   10 * MILLISECOND, 25 * MILLISECOND,
    50 * MILLISECOND, 100 * MILLISECOND, 250 * MILLISECOND, SECOND,           5 * SECOND};

void counters_add_connect(struct counters *counters, usec duration)
{
    enum counter bucket = COUNTER_CONNECTS;

    while (bucket < COUNTER_COUNT - 1 && duration > connect_bounds[bucket - COUNTER_CONNECTS])
        bucket++;
    counters_add(counters, bucket, 1);
    counters_add(counters, COUNTER_CONNECT_TIME, (uint64_t)duration);
}

/* Another thread may have begun and ended a connection between the two readings. */
uint64_t totals_active(const struct totals *totals)
{
    const uint64_t *counts = totals->counts;

    return counts[COUNTER_ACCEPTED] > counts[COUNTER_ENDED]
               ? counts[COUNTER_ACCEPTED] - counts[COUNTER_ENDED]
               : 0;
}

bool stats_add_threads(struct service_stats *stats, size_t threads)
{
    if (stats->thread_counters != NULL)
        return true;
    stats->thread_counters = calloc(threads, sizeof(struct counters));
    if (stats->thread_counters != NULL)
        stats->worker_count = 1 + threads;
    return stats->thread_counters != NULL;
}

void totals_add(struct totals *totals, const struct counters *counters)
{
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        totals->counts[counter] += counters_get(counters, counter);
}

void stats_collect(struct totals *totals, const struct service_stats *stats)
{
    for (size_t i = 0; i < stats->worker_count; i++)
        totals_add(totals, stats_of_worker(stats, i));
}

void stats_meter_init(struct stats_meter *meter)
{
    *meter = (struct stats_meter){.time = clock_now()};
}

static double rate(const struct stats_meter *meter, const struct totals *totals,
                   enum counter counter, usec now)
{
    return (double)(totals->counts[counter] - meter->totals.counts[counter]) /
           usec_to_seconds(usec_max(now - meter->time, 1));
}

void stats_report(struct log *log, struct stats_meter *meter, const char *rule,
                  const struct totals *totals)
{
    const uint64_t *counts = totals->counts;
    const usec now = clock_now();
    const double rate_in = rate(meter, totals, COUNTER_BYTES_IN, now);
    const double rate_out = rate(meter, totals, COUNTER_BYTES_OUT, now);
    const uint64_t active = totals_active(totals);
    char buffer[LOG_LINE_MAX / 2];
    struct text fields = text_on(buffer, sizeof buffer);

    text_add(&fields,
             ",\"active\":%" PRIu64 ",\"accepted\":%" PRIu64 ",\"failed\":%" PRIu64
             ",\"denied\":%" PRIu64 ",\"dropped\":%" PRIu64 ",\"bytes_in\":%" PRIu64
             ",\"bytes_out\":%" PRIu64 ",\"rate_in\":%.0f,\"rate_out\":%.0f",
             active, counts[COUNTER_ACCEPTED], counts[COUNTER_FAILED], counts[COUNTER_DENIED],
             counts[COUNTER_DROPPED], counts[COUNTER_BYTES_IN], counts[COUNTER_BYTES_OUT], rate_in,
             rate_out);
    if (rule != NULL)
        log_add_field(&fields, "rule", rule);
    log_write(log, (struct log_entry){"stats", LOG_PREFIXED, buffer},
              "stats%s%s: %" PRIu64 " active, %" PRIu64 " accepted, %" PRIu64 " failed, %" PRIu64
              " denied, %" PRIu64 " dropped; in %s (%s/s), out %s (%s/s)",
              rule != NULL ? " for " : "", rule != NULL ? rule : "", active,
              counts[COUNTER_ACCEPTED], counts[COUNTER_FAILED], counts[COUNTER_DENIED],
              counts[COUNTER_DROPPED], text_size((double)counts[COUNTER_BYTES_IN]).text,
              text_size(rate_in).text, text_size((double)counts[COUNTER_BYTES_OUT]).text,
              text_size(rate_out).text);
    *meter = (struct stats_meter){.time = now, .totals = *totals};
}
