/* Whole numbers as they are written. No sign, space or prefix is taken. */
#ifndef UTIL_NUMBER_H
#define UTIL_NUMBER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One decimal digit or more, however large the number. */
bool number_is_digits(const char *word);

/* In base 8, 10 or 16: the whole word, or its first `count` characters. */
bool number_parse(const char *word, int base, int64_t max, int64_t *value);
bool number_parse_digits(const char *digits, size_t count, int base, int64_t max, int64_t *value);

#endif
