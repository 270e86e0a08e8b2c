/* --expect and -W: a layer that reports one EOF once the peer has sent enough. Reads after that
 * pass through. */
#ifndef LAYER_GOAL_H
#define LAYER_GOAL_H

#include "io/stream.h"
#include "util/matcher.h"

struct goal {
    struct stream stream;
    struct matcher matcher; /* its pattern is empty without --expect */
    int64_t reads_left;
    bool is_matched;
    bool is_reached;
    bool is_reported;
};

/* The stream's layer of this kind, or NULL. */
const struct goal *goal_of(struct stream *stream);

#endif
