/* From an option's word to its place in the settings. */
#include "cli/options.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

#include "check/protocol/http_request.h"
#include "cli/literals.h"
#include "cli/units.h"
#include "util/array.h"
#include "util/number.h"
#include "util/server_name.h"

static const char *const expectations[] = {
    [VALUE_TEXT] = "text with no other escapes than \\r \\n \\t \\\\ \\xHH",
    [VALUE_DURATION] = "a duration such as 250ms, 5s or 2m",
    [VALUE_DEADLINE] = "a duration such as 250ms, 5s or 2m",
    [VALUE_QUIT] = "a duration such as 250ms, 5s or 2m",
    [VALUE_VALIDITY] = "a duration with its unit, such as 30d or 12h",
    [VALUE_REPEAT] = "a number or forever",
    [VALUE_STATUSES] = "a list of HTTP statuses such as 200,401 or 200-299",
    [VALUE_SIZE] = "a size such as 512, 64k or 10M",
    [VALUE_COUNT] = "a number",
    [VALUE_WORKERS] = "a number or auto",
    [VALUE_MODE] = "an octal mode such as 660",
    [VALUE_TOS] = "a type of service such as lowdelay, af11 or 0x10",
    [VALUE_NETWORK] = "a network such as 10.0.0.0/8 or ::1",
    [VALUE_PIN] = "sha256: and 64 hex digits",
};

struct phrase option_label(const struct option_spec *spec, bool is_long)
{
    struct phrase label;

    if (is_long)
        snprintf(label.text, sizeof label.text, "--%s", spec->name);
    else
        snprintf(label.text, sizeof label.text, "-%c", spec->letter);
    return label;
}

static bool parse_choice(const char *choices, const char *word, int64_t *index)
{
    for (*index = 0; *choices != '\0'; ++*index) {
        const size_t length = strcspn(choices, "|");

        if (length == strlen(word) && strncasecmp(choices, word, length) == 0)
            return true;
        choices += length + (choices[length] == '|');
    }
    return false;
}

static bool parse_number(const struct option_spec *spec, const char *word, int64_t *value)
{
    switch (spec->kind) {
    case VALUE_DEADLINE:
        *value = FOREVER;
        return strcmp(word, "forever") == 0 || units_duration(word, value);
    case VALUE_QUIT:
        if (!units_duration(word + (word[0] == '-'), value))
            return false;
        *value = word[0] == '-' ? UNSET : *value;
        return true;
    case VALUE_DURATION:
        return units_duration(word, value);
    case VALUE_VALIDITY:
        return units_duration(word, value) && isalpha((unsigned char)word[strlen(word) - 1]);
    case VALUE_REPEAT:
        *value = FOREVER;
        return strcmp(word, "forever") == 0 || number_parse(word, 10, INT64_MAX, value);
    case VALUE_SIZE:
        return units_size(word, value);
    case VALUE_TOS:
        return literal_tos(word, value);
    default:
        return number_parse(word, spec->kind == VALUE_MODE ? 8 : 10, INT64_MAX, value);
    }
}

static bool is_within(const struct option_spec *spec, int64_t value)
{
    return value >= spec->min && value <= spec->max;
}

static bool add_network(struct network_list *list, const struct network *network,
                        struct fault *fault)
{
    struct network *items = array_make_room(list->items, list->count, sizeof *items);

    if (items == NULL)
        return FAIL_MEMORY(fault);
    list->items = items;
    items[list->count++] = *network;
    return true;
}

static bool add_word(struct word_list *list, const char *word, struct fault *fault)
{
    const char **items = array_make_room(list->items, list->count, sizeof *items);

    if (items == NULL)
        return FAIL_MEMORY(fault);
    list->items = items;
    items[list->count++] = word;
    return true;
}

/* The line is not quoted in a message, since it may hold a secret. */
static bool add_header(struct word_list *list, const char *line, struct fault *fault)
{
    size_t total = strlen(line) + strlen("\r\n");

    if (!http_is_header(line))
        return FAIL_USAGE(fault, "write 'Name: value', without line breaks or control characters");
    for (size_t i = 0; i < list->count; i++)
        total += strlen(list->items[i]) + strlen("\r\n");
    if (total > HTTP_HEADERS_MAX)
        return FAIL_USAGE(fault, "all headers together have %d bytes at most", HTTP_HEADERS_MAX);
    return add_word(list, line, fault);
}

/* Rewrites the word as clients' names are compared. */
static bool add_name(struct word_list *list, char *word, struct fault *fault)
{
    char *rest = strncmp(word, "*.", 2) == 0 ? word + 2 : word;
    struct server_name name;
    union ip literal;

    if (strcmp(word, "*") == 0)
        return FAIL_USAGE(fault, "'*' is no name: a rule without --sni gets all other clients");
    if (ip_parse(&literal, word))
        return FAIL_USAGE(fault, "'%.200s' is an address, and TLS clients send only names", word);
    if (!server_name_parse(&name, (struct bytes){rest, strlen(rest)}))
        return FAIL_USAGE(fault, "'%.200s' is not a name such as example.com or *.example.com",
                          word);
    memcpy(rest, name.text, strlen(name.text) + 1);
    return add_word(list, word, fault);
}

static bool refuse(const struct option_spec *spec, const char *word, struct fault *fault)
{
    return FAIL_USAGE(fault, "'%.200s' is not %s", word, expectations[spec->kind]);
}

static bool check_word(const struct option_spec *spec, const char *word, struct fault *fault)
{
    /* Not quoted: it may be a key that was given in place of its file's name. */
    if (strchr(word, '\n') != NULL)
        return FAIL_USAGE(fault, "the value has several lines, and is not a %s", spec->value_name);
    return word[0] != '\0' || FAIL_USAGE(fault, "'' is not a value");
}

static bool add_own_file(struct tls_own_files *own, struct tls_own_file file, struct fault *fault)
{
    struct tls_own_file *items = array_make_room(own->items, own->count, sizeof *items);

    if (items == NULL)
        return FAIL_MEMORY(fault);
    own->items = items;
    items[own->count++] = file;
    return true;
}

static bool store_text(const struct option_spec *spec, char *word, struct bytes *text,
                       struct fault *fault)
{
    if (!literal_unescape(word, text))
        return refuse(spec, word, fault);
    return is_within(spec, (int64_t)text->size) ||
           FAIL_USAGE(fault, "the text must have %" PRId64 " to %" PRId64 " bytes", spec->min,
                      spec->max);
}

static bool store(const struct option_spec *spec, char *word, void *place, struct fault *fault)
{
    struct network network;

    switch (spec->kind) {
    case VALUE_NONE:
        return *(bool *)place = true;
    case VALUE_WORD:
        *(const char **)place = word;
        return check_word(spec, word, fault);
    case VALUE_CERT:
    case VALUE_KEY:
        return check_word(spec, word, fault) &&
               add_own_file(place, (struct tls_own_file){word, spec->kind == VALUE_KEY}, fault);
    case VALUE_TEXT:
        return store_text(spec, word, place, fault);
    case VALUE_STATUSES:
        *(const char **)place = word;
        return http_is_status_list(word) || refuse(spec, word, fault);
    case VALUE_HEADER:
        return add_header(place, word, fault);
    case VALUE_NAME:
        return add_name(place, word, fault);
    case VALUE_PIN:
        return literal_pin(word, place) || refuse(spec, word, fault);
    case VALUE_NETWORK:
        return literal_network(word, &network) ? add_network(place, &network, fault)
                                               : refuse(spec, word, fault);
    case VALUE_CHOICE:
        return parse_choice(spec->value_name, word, place) ||
               FAIL_USAGE(fault, "'%.200s' is not one of %s", word, spec->value_name);
    default:
        if (spec->kind == VALUE_WORKERS && strcmp(word, "auto") == 0) {
            *(int64_t *)place = UNSET;
            return true;
        }
        if (!parse_number(spec, word, place))
            return refuse(spec, word, fault);
        return is_within(spec, *(int64_t *)place) ||
               FAIL_USAGE(fault, "'%.200s' is out of range%s", word,
                          spec->kind == VALUE_DEADLINE ? "; for no limit, write forever" : "");
    }
}

bool option_store(const struct option_spec *spec, bool is_long, char *word,
                  struct settings *settings, struct fault *fault)
{
    return store(spec, word, (char *)settings + spec->offset, fault) ||
           FAIL_IN(fault, "%s", option_label(spec, is_long).text);
}
