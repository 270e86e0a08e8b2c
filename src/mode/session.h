/* One client of echo, relay or exec, from its acceptance to its end. */
#ifndef MODE_SESSION_H
#define MODE_SESSION_H

#include "mode/ledger.h"
#include "mode/rule.h"

struct newcomer {
    int fd;
    enum stream_kind kind;
    union ip peer;
};

/* The most descriptors that one client of the rule holds for long. */
long session_cost(const struct rule *rule);

/* On the main thread. Takes over the socket, and has the worker serve it. */
void session_admit(struct worker *worker, struct rule *rule, struct ledger *ledger,
                   const struct newcomer *newcomer);

/* On the worker's thread. A stream that this cuts short is reset. */
void session_end_all(struct worker *worker);

#endif
