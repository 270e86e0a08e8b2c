/* What a transport keeps for all of its endpoints together, and over reloads, such as a port that
 * the targets of several rules listen on. It lives on the main thread. */
#ifndef TRANSPORT_REGISTRY_H
#define TRANSPORT_REGISTRY_H

#include "net/endpoint.h"
#include "net/resolve.h"

struct registry;

struct registry_ops {
    size_t size; /* of the registry, which starts out zeroed */
    void (*init)(struct registry *registry);
    /* Gets what a prepared endpoint needs, before any listener is bound for it and while the
     * process still has its privileges. Nothing that is in service changes yet. */
    bool (*claim)(struct registry *registry, const struct endpoint *endpoint, struct fault *fault);
    /* Forgets the claims; or with `commits`, serves them and retires all else. */
    void (*settle)(struct registry *registry, bool commits);
    /* After a commit of no claims, and with no connection left. Does not free the registry. */
    void (*destroy)(struct registry *registry);
};

/* The first member of every registry. */
struct registry {
    const struct registry_ops *ops;
    struct resolver *resolver; /* the main thread's, with its loop */
    bool is_dry_run;           /* claims only look for conflicts */
    struct registry *next;
};

#endif
