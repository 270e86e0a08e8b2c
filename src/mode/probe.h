/* One try at one port: connect, talk as the options ask, and judge. */
#ifndef MODE_PROBE_H
#define MODE_PROBE_H

#include "mode/rule.h"
#include "mode/worker.h"
#include "util/matcher.h"

struct probe {
    const struct rule *rule;
    struct address address;
    struct opening opening;
    struct stream *stream;
    struct timer timer;
    struct matcher matcher;
    struct bytes unsent;
    usec started;
    usec hold; /* silence for this long passes; FOREVER where only an answer does */
    bool is_sending;
    void (*done)(struct probe *probe);
    /* The result. With --closed, it passes where nothing listens. */
    bool passed;
    struct fault fault; /* why not; with -v, also the line about a success */
};

/* Calls `done` once, later, from the loop; it may free the probe. */
void probe_start(struct probe *probe, struct worker *worker, const struct rule *rule,
                 const struct target *target, uint16_t port, void (*done)(struct probe *probe));

/* Fails it now, as its time limit would, and calls `done`. */
void probe_expire(struct probe *probe);

/* For a probe that has not called `done`. */
void probe_cancel(struct probe *probe);

#endif
