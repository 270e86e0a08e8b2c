/* Layers that look at a peer's traffic without changing it. */
#ifndef LAYER_TAP_H
#define LAYER_TAP_H

#include "io/stream.h"
#include "util/ip.h"
#include "util/matcher.h"

/* --hexdump, of both directions. With a client, each line names it. */
bool tap_wrap_hexdump(struct stream **stream, struct log *log, const union ip *client);

/* When a peer has sent enough. */
struct tap_goal {
    uint64_t reads_left;     /* -W; 0 for any number */
    struct matcher *matcher; /* --expect, or NULL */
    bool matched;
    bool reached;
};

/* Reports one EOF once the borrowed goal is reached. Reads after that pass through. */
bool tap_wrap_goal(struct stream **stream, struct tap_goal *goal);

#endif
