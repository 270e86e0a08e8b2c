/* One try at one port: connect, talk as the URL or the options ask, and judge. */
#ifndef CHECK_ATTEMPT_H
#define CHECK_ATTEMPT_H

#include "check/exchange.h"
#include "check/figures.h"
#include "connection/rule.h"
#include "connection/worker.h"
#include "transport/opener.h"
#include "util/matcher.h"

struct attempt {
    const struct rule *rule;
    struct endpoint endpoint; /* the target, with one port */
    struct opener opener;
    struct stream *stream;
    struct timer timer;
    struct timer pause; /* that a layer asked for */
    struct matcher matcher;
    struct exchange *exchange; /* NULL in a plain check */
    struct fault distrust;     /* of the certificate; it overrules whatever comes after it */
    struct bytes unsent;
    usec started;
    usec opened;
    usec hold; /* silence for this long passes; FOREVER where only an answer does */
    bool is_sending;
    void (*done)(struct attempt *attempt);
    /* The result. With --closed, it passes where nothing listens. */
    bool passed;
    struct figures figures;
    struct fault fault; /* why not; with -v, also the line about a success */
};

/* Calls `done` once, later, from the loop; it may free the attempt. */
void attempt_start(struct attempt *attempt, struct worker *worker, const struct rule *rule,
                   const struct endpoint *target, uint16_t port,
                   void (*done)(struct attempt *attempt));

/* Fails it now, as its time limit would, and calls `done`. */
void attempt_expire(struct attempt *attempt);

/* For an attempt that has not called `done`. */
void attempt_cancel(struct attempt *attempt);

#endif
