#include "cli/units.h"

#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define SIZE_LIMIT (INT64_C(1) << 50)

struct unit {
    const char *suffix;
    int64_t factor;
};

static int digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    const int lower = digit | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : 16;
}

static bool parse_digits(const char *digits, size_t count, int base, int64_t max, int64_t *value)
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

bool units_is_digits(const char *word)
{
    return word[0] != '\0' && word[strspn(word, DIGITS)] == '\0';
}

bool units_number(const char *word, int base, int64_t max, int64_t *value)
{
    return word[0] != '\0' && parse_digits(word, strlen(word), base, max, value);
}

/* That fraction of the factor, rounded up. */
static int64_t scale_fraction(const char *digits, size_t count, int64_t factor)
{
    int64_t value = 0;

    while (count > 0)
        value = (value + digit_value(digits[--count]) * factor + 9) / 10;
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
        !parse_digits(word, whole, 10, max / unit->factor, value))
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

/* The classes of DiffServ: cs0 to cs7, and af11 to af43. */
static bool parse_code_point(const char *word, int64_t *value)
{
    if (strncmp(word, "cs", 2) == 0 && strlen(word) == 3 && units_number(word + 2, 10, 7, value)) {
        *value <<= 5;
        return true;
    }
    if (strncmp(word, "af", 2) != 0 || strlen(word) != 4 || word[2] < '1' || word[2] > '4' ||
        word[3] < '1' || word[3] > '3')
        return false;
    *value = (word[2] - '0') << 5 | (word[3] - '0') << 3;
    return true;
}

bool units_tos(const char *word, int64_t *value)
{
    static const struct unit keywords[] = {
        {"critical", 0xa0}, {"inetcontrol", 0xc0}, {"netcontrol", 0xe0},  {"lowcost", 0x02},
        {"lowdelay", 0x10}, {"throughput", 0x08},  {"reliability", 0x04}, {"ef", 0xb8}};
    const bool is_hex = strncmp(word, "0x", 2) == 0;

    for (size_t i = 0; i < COUNT(keywords); i++) {
        *value = keywords[i].factor;
        if (strcmp(word, keywords[i].suffix) == 0)
            return true;
    }
    return parse_code_point(word, value) ||
           units_number(is_hex ? word + 2 : word, is_hex ? 16 : 10, UINT8_MAX, value);
}

/* Clients are judged by their IPv4 address, so a mapped network has to be one too. */
bool units_network(const char *word, struct network *network)
{
    enum { MAPPED_BITS = 96 };
    const size_t length = strcspn(word, "/");
    char host[INET6_ADDRSTRLEN] = "";

    if (length >= sizeof host || !ip_parse(&network->base, memcpy(host, word, length)))
        return false;
    int64_t bits = 8 * (int64_t)ip_raw(&network->base).size;
    if (word[length] == '/' && !units_number(word + length + 1, 10, bits, &bits))
        return false;
    if (bits >= MAPPED_BITS && ip_unmapped(&network->base).any.sa_family == AF_INET) {
        network->base = ip_unmapped(&network->base);
        bits -= MAPPED_BITS;
    }
    network->prefix_bits = (unsigned)bits;
    return true;
}

/* Stops at a NUL. */
static bool parse_hex_byte(const char *digits, unsigned char *byte)
{
    int64_t value = 0;
    const bool parsed = parse_digits(digits, 2, 16, UINT8_MAX, &value);

    *byte = (unsigned char)value;
    return parsed;
}

bool units_pin(const char *word, struct tls_pin *pin)
{
    if (strncasecmp(word, "sha256:", strlen("sha256:")) != 0)
        return false;
    word += strlen("sha256:");
    for (size_t i = 0; i < TLS_PIN_SIZE; i++, word += 2) {
        word += i > 0 && *word == ':';
        if (!parse_hex_byte(word, &pin->sha256[i]))
            return false;
    }
    pin->is_set = true;
    return *word == '\0';
}

/* Returns the characters that the next byte takes up, or 0 for an unknown escape. */
static size_t next_byte(const char *text, unsigned char *byte)
{
    static const char letters[] = "rnt\\";
    static const unsigned char meanings[] = "\r\n\t\\";

    *byte = (unsigned char)text[0];
    if (text[0] != '\\')
        return 1;
    if (text[1] == 'x')
        return parse_hex_byte(text + 2, byte) ? 4 : 0;
    const char *letter = text[1] != '\0' ? strchr(letters, text[1]) : NULL;
    if (letter == NULL)
        return 0;
    *byte = meanings[letter - letters];
    return 2;
}

bool units_unescape(char *word, struct bytes *text)
{
    unsigned char byte = 0;
    size_t size = 0;

    for (size_t at = 0, step = 0; word[at] != '\0'; at += step) {
        step = next_byte(word + at, &byte);
        if (step == 0)
            return false;
    }
    for (size_t at = 0; word[at] != '\0';) {
        at += next_byte(word + at, &byte);
        word[size++] = (char)byte;
    }
    *text = (struct bytes){word, size};
    return true;
}
