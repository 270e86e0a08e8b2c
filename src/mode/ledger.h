/* What is counted about the clients of one listening address. It outlives reloads.
 * The main thread admits clients; any thread lets them go. */
#ifndef MODE_LEDGER_H
#define MODE_LEDGER_H

#include "mode/worker.h"
#include "report/stats.h"

/* The descriptors that are left for the clients of all addresses. */
struct budget {
    atomic_long spare;
    atomic_bool is_awaited; /* while it is, `vacancy` is posted whenever a client has left */
    struct mailbox *mailbox;
    struct task vacancy;
};

struct ledger {
    struct budget *budget;
    atomic_long clients; /* once it is 0, no other thread touches the ledger */
    struct log_limit errors;
    size_t tally_count;
    struct tally tallies[]; /* one for each worker */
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
struct ledger *ledger_new(struct budget *budget, size_t worker_count);

void ledger_admit(struct ledger *ledger, long descriptors);
void ledger_dismiss(struct ledger *ledger, long descriptors);
void ledger_collect(const struct ledger *ledger, struct totals *totals);

/* Counts a client that --allow or --deny shut out, and with -v logs it. */
void ledger_deny(struct ledger *ledger, struct log *log, const union ip *peer);

/* Rate-limited. */
void ledger_log_error(struct ledger *ledger, struct log *log, const union ip *peer,
                      const char *cause);
void ledger_log_visit(struct log *log, const struct visit *visit);

#endif
