/* Loads and prepares rules on a thread of its own, so that neither a slow disk nor a slow lookup
 * holds up the traffic. */
#ifndef SERVER_RELOAD_H
#define SERVER_RELOAD_H

#include "server/server.h"

struct reload_run;

struct reload {
    struct rule_loader loader;
    struct tls_shared *shared_tls; /* lent to each run */
    struct mailbox *mailbox;
    /* On the loop's thread. The fault is NULL if the rules are ready. It may take them over. */
    void (*done)(struct reload *reload, struct rule_set *set, const struct fault *fault);
    struct reload_run *run;
};

/* Only while there is no run. */
void reload_start(struct reload *reload);

/* Does not wait for a run; `done` is not called any more. */
void reload_cancel(struct reload *reload);

#endif
