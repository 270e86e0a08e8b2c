/* The page of metrics, in Prometheus's text format. The counters are read at one moment, and then
 * written line by line. */
#ifndef SERVER_METRICS_H
#define SERVER_METRICS_H

#include "server/service_table.h"

enum { METRICS_LINE_MAX = 8192 };

/* The first load counts as a reload. */
struct last_reload {
    bool has_failed;
    usec time; /* since 1970 */
};

struct metrics;

/* NULL when memory is short. */
struct metrics *metrics_read(const struct service_table *table, struct last_reload reload);

/* Does a bounded amount of work, which adds at most METRICS_LINE_MAX bytes. False at the end. */
bool metrics_next(struct metrics *metrics, struct text *page);

/* Takes NULL. */
void metrics_free(struct metrics *metrics);

#endif
