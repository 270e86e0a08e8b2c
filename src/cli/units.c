#include "cli/units.h"

#include <string.h>

#include "util/number.h"

#define DIGITS "0123456789"
#define SIZE_LIMIT (INT64_C(1) << 50)

struct unit {
    const char *suffix;
    int64_t factor;
};

/* That fraction of the factor, rounded up. */
static int64_t scale_fraction(const char *digits, size_t count, int64_t factor)
{
    int64_t value = 0;

    while (count > 0)
        value = (value + (digits[--count] - '0') * factor + 9) / 10;
    return value;
}

/* The list of units ends in a NULL suffix. */
static bool parse_quantity(const char *word, const struct unit *unit, int64_t max, int64_t *value)
{
    const size_t whole = strspn(word, DIGITS);
    const char *fraction = word + whole + (word[whole] == '.');
    const size_t places = strspn(fraction, DIGITS);

    while (unit->suffix != NULL && strcmp(unit->suffix, fraction + places) != 0)
        unit++;
    if (unit->suffix == NULL || whole + places == 0 ||
        !number_parse_digits(word, whole, 10, max / unit->factor, value))
        return false;
    *value = *value * unit->factor + scale_fraction(fraction, places, unit->factor);
    return *value <= max;
}

bool units_duration(const char *word, usec *value)
{
    static const struct unit units[] = {{"", SECOND},  {"us", 1},     {"ms", MILLISECOND},
                                        {"s", SECOND}, {"m", MINUTE}, {"h", HOUR},
                                        {"d", DAY},    {NULL, 0}};

    return parse_quantity(word, units, UNITS_DURATION_MAX, value);
}

bool units_size(const char *word, int64_t *value)
{
    static const struct unit units[] = {{"", 1},        {"k", 1 << 10}, {"K", 1 << 10},
                                        {"m", 1 << 20}, {"M", 1 << 20}, {"g", 1 << 30},
                                        {"G", 1 << 30}, {NULL, 0}};

    return parse_quantity(word, units, SIZE_LIMIT, value);
}
