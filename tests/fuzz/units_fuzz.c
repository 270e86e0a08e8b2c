/* One word as each kind of option value, against the C library or by a round trip. */
#include <ctype.h>
#include <errno.h>

#include "cli/literals.h"
#include "cli/units.h"
#include "fuzz.h"
#include "util/number.h"

static void check_number(const char *word, int base, const char *digits, int64_t max)
{
    int64_t value;

    errno = 0;
    const long long expected = strtoll(word, NULL, base);
    const bool is_valid =
        word[0] != '\0' && word[strspn(word, digits)] == '\0' && errno == 0 && expected <= max;
    REQUIRE(number_parse(word, base, max, &value) == is_valid);
    REQUIRE(!is_valid || value == expected);
}

/* The value is the word's number times that of "1" with its suffix, rounded up. */
static void check_quantity(const char *word, bool (*parse)(const char *word, int64_t *value))
{
    char *suffix;
    char one[8];
    int64_t value;
    int64_t factor;

    if (!parse(word, &value))
        return;
    const double number = strtod(word, &suffix);
    REQUIRE(suffix == word + strspn(word, "0123456789.") && suffix != word && strlen(suffix) <= 2);
    snprintf(one, sizeof one, "1%s", suffix);
    REQUIRE(parse(one, &factor));
    const double exact = number * (double)factor;
    const double slack = exact * 1e-15;
    REQUIRE(value < FOREVER && (double)value >= exact - slack &&
            (double)value <= exact + slack + 1);
}

static void check_network(const char *word)
{
    struct network network;
    struct network copy;
    char name[sizeof(struct ip_name) + 16];

    if (!literal_network(word, &network))
        return;
    REQUIRE(network.prefix_bits <= 8 * ip_raw(&network.base).size);
    snprintf(name, sizeof name, "%s/%u", ip_host(&network.base).text, network.prefix_bits);
    REQUIRE(literal_network(name, &copy));
    REQUIRE(ip_equal(&copy.base, &network.base) && copy.prefix_bits == network.prefix_bits);
}

static void check_pin(const char *word)
{
    struct tls_pin pin = {0};

    if (!literal_pin(word, &pin))
        return;
    word = strchr(word, ':') + 1;
    for (size_t i = 0; i < TLS_PIN_SIZE; i++, word += 2) {
        char digits[3];

        word += *word == ':';
        snprintf(digits, sizeof digits, "%02x", pin.sha256[i]);
        REQUIRE(strncasecmp(word, digits, 2) == 0);
    }
    REQUIRE(pin.is_set && *word == '\0');
}

static void check_unescape(struct bytes input, const char *word)
{
    char *copy = string_of(input);
    struct bytes text;

    if (!literal_unescape(copy, &text))
        REQUIRE(strchr(word, '\\') != NULL && strcmp(copy, word) == 0);
    else if (strchr(word, '\\') != NULL)
        REQUIRE(text.size > 0 && text.size < strlen(word));
    else
        REQUIRE(text.size == strlen(word) && memcmp(text.data, word, text.size) == 0);
    free(copy);
}

static void check_any_bytes_can_be_written(struct bytes input)
{
    char buffer[256];
    struct text escaped = text_on(buffer, sizeof buffer);
    struct bytes text;

    input.size = size_min(input.size, (sizeof buffer - 1) / strlen("\\x00"));
    for (size_t i = 0; i < input.size; i++) {
        const unsigned char byte = (unsigned char)input.data[i];

        text_add(&escaped, isalnum(byte) ? "%c" : byte == '\\' ? "\\%c" : "\\x%02X", byte);
    }
    REQUIRE(literal_unescape(buffer, &text));
    REQUIRE(text.size == input.size && memcmp(text.data, input.data, text.size) == 0);
}

static void fuzz(struct bytes input)
{
    char *word = string_of(input);
    int64_t tos;

    check_number(word, 8, "01234567", 0777);
    check_number(word, 10, "0123456789", INT64_MAX);
    check_number(word, 16, "0123456789abcdefABCDEF", UINT8_MAX);
    check_quantity(word, units_duration);
    check_quantity(word, units_size);
    REQUIRE(!literal_tos(word, &tos) || (tos >= 0 && tos <= UINT8_MAX));
    check_network(word);
    check_pin(word);
    check_unescape(input, word);
    check_any_bytes_can_be_written(input);
    free(word);
}
