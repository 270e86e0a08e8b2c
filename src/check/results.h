/* What a check has found out about its targets, and telling it in the order they were given. */
#ifndef CHECK_RESULTS_H
#define CHECK_RESULTS_H

#include "check/attempt.h"

/* About one target, which is a range of one port or more. */
struct target_result {
    const struct address *address;
    size_t port_count;
    bool *ports_passed;
    char **lines;  /* with -v, about each port that is done and not yet printed */
    size_t passes; /* in this round */
    bool passed;
    bool is_final;
    usec took;
    struct fault fault;     /* the latest failure; without text until there is one */
    struct figures figures; /* of the latest try; in a range, one that passed comes first */
};

struct check_results {
    struct log *log;
    const struct rule *rule;
    struct target_result *items; /* one for each target */
    size_t printed;              /* targets, and ports of the next one */
    size_t printed_ports;
};

/* Destroy it even if this fails, which it does when memory is short. */
bool check_results_init(struct check_results *results, const struct rule *rule, struct log *log);
void check_results_destroy(struct check_results *results);

void check_results_note(struct check_results *results, struct target_result *result,
                        const struct attempt *attempt);

/* With -v: the lines that no earlier one holds up, and that no retry can change. */
void check_results_print_ready(struct check_results *results);

/* On a terminal: what is still awaited, and why. */
void check_results_show_status(const struct check_results *results, usec waited);

/* A URL without its login and query, or else the address. */
struct address_name target_result_name(const struct target_result *result);

/* Adds the JSON members that say which target it is. */
void target_result_add_names(struct text *fields, const struct target_result *result);

/* To stdout. `round` is that of --repeat, or 0. */
void check_results_print_json(const struct check_results *results,
                              const struct target_result *result, int64_t round);

/* False if stdout did not take the results. */
bool check_results_flush(struct fault *fault);

/* All that is left to say. */
void check_results_conclude(struct check_results *results, bool passed);

#endif
