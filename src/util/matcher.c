#include "util/matcher.h"

#include <stdlib.h>

static size_t step(const struct matcher *matcher, size_t matched, char next)
{
    while (matched > 0 && matcher->pattern.data[matched] != next)
        matched = matcher->fallback[matched];
    return matched + (matcher->pattern.data[matched] == next);
}

bool matcher_init(struct matcher *matcher, struct bytes pattern)
{
    *matcher = (struct matcher){.pattern = pattern};
    matcher->fallback = calloc(pattern.size + 1, sizeof *matcher->fallback);
    if (matcher->fallback == NULL)
        return false;
    for (size_t i = 1; i < pattern.size; i++)
        matcher->fallback[i + 1] = (uint16_t)step(matcher, matcher->fallback[i], pattern.data[i]);
    return true;
}

void matcher_destroy(struct matcher *matcher)
{
    free(matcher->fallback);
    matcher->fallback = NULL;
}

bool matcher_feed(struct matcher *matcher, const char *data, size_t size)
{
    for (size_t i = 0; i < size && matcher->matched < matcher->pattern.size; i++)
        matcher->matched = step(matcher, matcher->matched, data[i]);
    return matcher->matched == matcher->pattern.size;
}
