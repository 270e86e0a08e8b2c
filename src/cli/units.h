/* Quantities with a unit. Each parser takes the whole word or nothing, and is false if it can't. */
#ifndef CLI_UNITS_H
#define CLI_UNITS_H

#include <stdbool.h>

#include "util/clock.h"

#define UNITS_DURATION_MAX (36500 * DAY)

/* "100us", "250ms", "1.5s", "2m", "1h", "30d" or bare seconds. Rounds up to a microsecond. */
bool units_duration(const char *word, usec *value);

/* "512", "64k", "1.5M" or "1G", in powers of 1024. */
bool units_size(const char *word, int64_t *value);

#endif
