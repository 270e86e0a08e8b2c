#include "util/number.h"

#include <string.h>

static int digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    const int lower = digit | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : 16;
}

bool number_parse_digits(const char *digits, size_t count, int base, int64_t max, int64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < count; i++) {
        const int digit = digit_value(digits[i]);

        if (digit >= base || digit > max || *value > (max - digit) / base)
            return false;
        *value = *value * base + digit;
    }
    return true;
}

bool number_is_digits(const char *word)
{
    return word[0] != '\0' && word[strspn(word, "0123456789")] == '\0';
}

bool number_parse(const char *word, int base, int64_t max, int64_t *value)
{
    return word[0] != '\0' && number_parse_digits(word, strlen(word), base, max, value);
}
