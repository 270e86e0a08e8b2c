/* What is counted about the clients of one listening address. It outlives reloads.
 * The main thread admits clients; any thread lets them go. */
#ifndef CONNECTION_SERVICE_STATS_H
#define CONNECTION_SERVICE_STATS_H

#include "connection/worker.h"
#include "report/stats.h"

/* The descriptors that are left for the clients of all addresses. */
struct budget {
    atomic_long spare;
    atomic_bool is_awaited; /* while it is, `vacancy` is posted whenever a client has left */
    struct mailbox *mailbox;
    struct task vacancy;
};

struct service_stats {
    struct budget *budget;
    atomic_long clients; /* once it is 0, no other thread touches the stats */
    struct log_limit errors;
    size_t worker_count;
    struct counters counters[]; /* one for each worker */
};

/* One connection or flow, for the line about its end. */
struct visit {
    const union ip *peer;
    const char *target;
    uint64_t bytes_in;
    uint64_t bytes_out;
    usec started;
    const char *reason;
};

/* NULL when memory is short. Free it with free. */
struct service_stats *service_stats_new(struct budget *budget, size_t worker_count);

void service_stats_admit(struct service_stats *stats, long descriptors);
void service_stats_dismiss(struct service_stats *stats, long descriptors);
void service_stats_collect(const struct service_stats *stats, struct totals *totals);

/* Counts a client that --allow or --deny shut out, and with -v logs it. */
void service_stats_deny(struct service_stats *stats, struct log *log, const union ip *peer);

/* Rate-limited. */
void service_stats_log_error(struct service_stats *stats, struct log *log, const union ip *peer,
                             const char *cause);
void service_stats_log_visit(struct log *log, const struct visit *visit);

#endif
