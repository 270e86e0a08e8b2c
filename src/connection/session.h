/* One client of echo, relay or exec, from its acceptance to its end. */
#ifndef CONNECTION_SESSION_H
#define CONNECTION_SESSION_H

#include "connection/rule.h"
#include "connection/service_stats.h"

struct newcomer {
    int fd;
    enum stream_kind kind;
    union ip peer;
};

/* The most descriptors that one client of the rule holds for long. */
long session_cost(const struct rule *rule);

/* On the main thread. Takes over the socket, and has the worker serve it. */
void session_admit(struct worker *worker, struct rule *rule, struct service_stats *stats,
                   const struct newcomer *newcomer);

/* On the worker's thread. A stream that this cuts short is reset. */
void session_end_all(struct worker *worker);

#endif
