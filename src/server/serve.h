/* The job of echo, relay and exec rules. */
#ifndef SERVER_SERVE_H
#define SERVER_SERVE_H

#include "connection/job.h"
#include "server/descriptors.h"
#include "server/server.h"

/* All of it is borrowed. The first rules are prepared, and are cleared once they are in service. */
struct serving_setup {
    const struct server_options *options;
    const struct descriptor_limit *limit;
    struct rule_set *rules;
    struct rule_loader loader;
    struct tls_shared *shared_tls;
};

/* NULL when memory is short. */
struct job *serving_new(struct worker *worker, struct serving_setup setup);

#endif
