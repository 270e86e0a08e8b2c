#include "util/matcher.h"

#include <stdlib.h>
#include <string.h>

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
    if (matcher->fed < MATCHER_QUOTED)
        memcpy(matcher->first_bytes + matcher->fed, data,
               size_min(size, MATCHER_QUOTED - matcher->fed));
    matcher->fed += size;
    for (size_t i = 0; i < size && matcher->matched < matcher->pattern.size; i++)
        matcher->matched = step(matcher, matcher->matched, data[i]);
    return matcher->matched == matcher->pattern.size;
}

static void add_quoted(struct text *text, const char *data, size_t size)
{
    text_add(text, "\"");
    text_add_printable(text, data, size_min(size, MATCHER_QUOTED));
    text_add(text, "\"%s", size > MATCHER_QUOTED ? "..." : "");
}

void matcher_add_mismatch(struct text *text, const struct matcher *matcher)
{
    text_add(text, "expected ");
    add_quoted(text, matcher->pattern.data, matcher->pattern.size);
    text_add(text, ", got %s", matcher->fed == 0 ? "nothing" : "");
    if (matcher->fed > 0)
        add_quoted(text, matcher->first_bytes, matcher->fed);
}
