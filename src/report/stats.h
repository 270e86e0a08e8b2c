/* Counters, and the lines that report them. */
#ifndef REPORT_STATS_H
#define REPORT_STATS_H

#include <stdatomic.h>

#include "report/log.h"
#include "util/address.h"

/* The upper bounds of the buckets of connect times. The last bucket has none. */
enum { CONNECT_BUCKETS = 11 };
extern const usec connect_bounds[CONNECT_BUCKETS - 1];

enum counter {
    COUNTER_ACCEPTED,
    COUNTER_ENDED,
    COUNTER_FAILED,
    COUNTER_DENIED,
    COUNTER_DROPPED,
    COUNTER_BYTES_IN,
    COUNTER_BYTES_OUT,
    COUNTER_WAITS,        /* for --max-conns */
    COUNTER_CONNECT_TIME, /* the sum */
    COUNTER_CONNECTS,     /* the first bucket */
    COUNTER_COUNT = COUNTER_CONNECTS + CONNECT_BUCKETS,
};

/* Written by one thread and read by any. Padded so that neighbours never share a cache line. */
struct counters {
    _Atomic uint64_t counts[COUNTER_COUNT];
    char padding[64];
};

/* What is recorded about the clients of one address. */
struct service_stats {
    struct counters *counters;        /* the main thread's */
    struct counters *thread_counters; /* those of the other workers, once one has had a client */
    size_t worker_count;              /* with the main thread */
    struct log_limit errors;
    struct address_name name; /* of the rule, in logs and metrics; set before the first client */
};

struct totals {
    uint64_t counts[COUNTER_COUNT];
};

/* Remembers the previous report, from which rates follow. */
struct stats_meter {
    usec time;
    struct totals totals;
};

static inline uint64_t counters_get(const struct counters *counters, enum counter counter)
{
    return atomic_load_explicit(&counters->counts[counter], memory_order_relaxed);
}

/* With one writer, a load and a store do the work of a far dearer atomic addition. */
static inline void counters_add(struct counters *counters, enum counter counter, uint64_t amount)
{
    atomic_store_explicit(&counters->counts[counter], counters_get(counters, counter) + amount,
                          memory_order_relaxed);
}

static inline struct counters *stats_of_worker(const struct service_stats *stats, size_t index)
{
    return index > 0 ? &stats->thread_counters[index - 1] : stats->counters;
}

/* Gives it thread_counters, unless it has them; they are its owner's to free. On the main thread,
 * as is stats_collect. False when memory is short. */
bool stats_add_threads(struct service_stats *stats, size_t threads);

void counters_add_connect(struct counters *counters, usec duration);

uint64_t totals_active(const struct totals *totals);
void totals_add(struct totals *totals, const struct counters *counters);
void stats_collect(struct totals *totals, const struct service_stats *stats);
void stats_meter_init(struct stats_meter *meter);

/* Logs totals, and rates since the meter's previous report. rule is NULL for the whole process. */
void stats_report(struct log *log, struct stats_meter *meter, const char *rule,
                  const struct totals *totals);

#endif
