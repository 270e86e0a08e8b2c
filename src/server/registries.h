/* The registries of the transports in use. They follow the rules as services do: claim, and then
 * commit or abandon. */
#ifndef SERVER_REGISTRIES_H
#define SERVER_REGISTRIES_H

#include "connection/rule.h"
#include "transport/registry.h"

struct registries {
    struct resolver *resolver;
    bool is_dry_run;
    struct registry *first; /* each is made for its first claim */
};

/* For each of the new rules, which are borrowed until the commit. After a failure, abandon. */
bool registries_claim(struct registries *registries, const struct rule *rule, struct fault *fault);

/* Before the services let go of the previous rules. With nothing claimed, it retires all. */
void registries_commit(struct registries *registries);
void registries_abandon(struct registries *registries);

/* Once no connection is left. */
void registries_destroy(struct registries *registries);

/* For a dry run: whether the rules' claims agree with one another. */
bool registries_check(const struct rule_set *set, struct log *log, struct fault *fault);

#endif
