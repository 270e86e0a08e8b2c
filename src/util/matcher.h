/* Finds a fixed text in a stream, however the stream is cut into pieces. */
#ifndef UTIL_MATCHER_H
#define UTIL_MATCHER_H

#include "util/text.h"

enum { MATCHER_PATTERN_MAX = 4096, MATCHER_QUOTED = 60 };

struct matcher {
    struct bytes pattern;
    size_t matched;
    size_t fed;
    char first_bytes[MATCHER_QUOTED];
    uint16_t *fallback; /* for each length matched, the longest shorter match that ends there */
};

/* Borrows the pattern, which must not be empty. False when memory is short. */
bool matcher_init(struct matcher *matcher, struct bytes pattern);
void matcher_destroy(struct matcher *matcher);

/* True once the pattern has been seen. */
bool matcher_feed(struct matcher *matcher, const char *data, size_t size);

/* Adds: expected "PONG", got "-LOADING". */
void matcher_add_mismatch(struct text *text, const struct matcher *matcher);

#endif
