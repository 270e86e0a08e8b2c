/* The values of options. Each parser takes the whole word or nothing, and is false if it can't. */
#ifndef CLI_UNITS_H
#define CLI_UNITS_H

#include "layer/tls/tls.h"
#include "util/access.h"

#define UNITS_DURATION_MAX (36500 * DAY)

/* One decimal digit or more, however large the number. */
bool units_is_digits(const char *word);

/* Digits alone, in base 8, 10 or 16. */
bool units_number(const char *word, int base, int64_t max, int64_t *value);

/* "100us", "250ms", "1.5s", "2m", "1h", "30d" or bare seconds. Rounds up to a microsecond. */
bool units_duration(const char *word, usec *value);

/* "512", "64k", "1.5M" or "1G", in powers of 1024. */
bool units_size(const char *word, int64_t *value);

/* nc's keywords, or a number up to 255. */
bool units_tos(const char *word, int64_t *value);

/* "10.0.0.0/8", "::1". */
bool units_network(const char *word, struct network *network);

/* "sha256:HEX", in either case, with or without colons between the bytes. */
bool units_pin(const char *word, struct tls_pin *pin);

/* Replaces \r \n \t \\ and \xHH in place. A word with any other escape is left as it was. */
bool units_unescape(char *word, struct bytes *text);

#endif
