/* --progress: a bar on a terminal, and otherwise a line each second. */
#ifndef REPORT_PROGRESS_H
#define REPORT_PROGRESS_H

#include "report/stats.h"
#include "util/timer.h"

struct progress {
    struct log *log;
    const struct counters *counters;
    struct timer timer;
    uint64_t size; /* of what is to be sent; 0 if unknown */
    usec started;
    usec sampled;
    uint64_t sampled_bytes;
    double rate;
};

void progress_start(struct progress *progress, struct timers *timers, struct log *log,
                    const struct counters *counters, uint64_t size);

/* Leaves a last line with the average rate. */
void progress_finish(struct progress *progress);

#endif
