/* --repeat: a line for each round of a target, and their summary. */
#ifndef CHECK_SERIES_H
#define CHECK_SERIES_H

#include "check/histogram.h"
#include "check/results.h"

/* Starts out zeroed. */
struct series {
    int64_t rounds;
    struct histogram passes; /* how long they took */
};

/* Counts and prints the round whose outcome the result holds. */
void series_note(struct series *series, const struct check_results *results,
                 const struct target_result *result);

void series_summarize(const struct series *series, const struct check_results *results,
                      const struct target_result *result);

static inline bool series_has_passed(const struct series *series)
{
    return series->rounds > 0 && series->passes.count == (uint64_t)series->rounds;
}

#endif
