#include "cli/literals.h"

#include <string.h>
#include <strings.h>

#include "util/number.h"

/* The classes of DiffServ: cs0 to cs7, and af11 to af43. */
static bool parse_code_point(const char *word, int64_t *value)
{
    if (strncmp(word, "cs", 2) == 0 && strlen(word) == 3 && number_parse(word + 2, 10, 7, value)) {
        *value <<= 5;
        return true;
    }
    if (strncmp(word, "af", 2) != 0 || strlen(word) != 4 || word[2] < '1' || word[2] > '4' ||
        word[3] < '1' || word[3] > '3')
        return false;
    *value = (word[2] - '0') << 5 | (word[3] - '0') << 3;
    return true;
}

bool literal_tos(const char *word, int64_t *value)
{
    static const struct {
        const char *name;
        int64_t value;
    } keywords[] = {{"critical", 0xa0},    {"inetcontrol", 0xc0}, {"netcontrol", 0xe0},
                    {"lowcost", 0x02},     {"lowdelay", 0x10},    {"throughput", 0x08},
                    {"reliability", 0x04}, {"ef", 0xb8}};
    const bool is_hex = strncmp(word, "0x", 2) == 0;

    for (size_t i = 0; i < COUNT(keywords); i++) {
        *value = keywords[i].value;
        if (strcmp(word, keywords[i].name) == 0)
            return true;
    }
    return parse_code_point(word, value) ||
           number_parse(is_hex ? word + 2 : word, is_hex ? 16 : 10, UINT8_MAX, value);
}

/* Clients are judged by their IPv4 address, so a mapped network has to be one too. */
bool literal_network(const char *word, struct network *network)
{
    enum { MAPPED_BITS = 96 };
    const size_t length = strcspn(word, "/");
    char host[INET6_ADDRSTRLEN] = "";

    if (length >= sizeof host || !ip_parse(&network->base, memcpy(host, word, length)))
        return false;
    int64_t bits = 8 * (int64_t)ip_raw(&network->base).size;
    if (word[length] == '/' && !number_parse(word + length + 1, 10, bits, &bits))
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
    const bool parsed = number_parse_digits(digits, 2, 16, UINT8_MAX, &value);

    *byte = (unsigned char)value;
    return parsed;
}

bool literal_pin(const char *word, struct tls_pin *pin)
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

bool literal_unescape(char *word, struct bytes *text)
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
