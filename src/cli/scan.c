#include "cli/scan.h"

#include <getopt.h>
#include <stdio.h>

/* What getopt_long returns for an operand, and for the first long option. */
enum { CODE_OPERAND = 1, CODE_LONG = 256 };

#define USE_EXEC "use -l ADDRESS exec -- COMMAND"

/* Options of other netcats. */
static const struct {
    const char *prefix;
    const char *advice;
} foreign_options[] = {
    {"-e", USE_EXEC},
    {"--exec", USE_EXEC},
    {"-c", USE_EXEC " (with sh -c for a shell), or for TLS --tls"},
    {"--sh-exec", USE_EXEC " (with sh -c for a shell)"},
    {"-G", "use --connect-timeout"},
    {"-S", "TCP MD5 signatures aren't supported"},
    {"-V", "routing tables aren't supported"},
    {"-Z", "DCCP isn't supported"},
    {"-o", "use --hexdump"},
    {"--ssl-cert", "use --cert or --client-cert"},
    {"--ssl-key", "use --key or --client-key"},
    {"--ssl-trustfile", "use --ca"},
    {"--ssl", "use --tls, or a tls:// address"},
    {"--send-only", "use -q 0"},
    {"--recv-only", "use -d"},
    {"--proxy-auth", "use -P USER, with the password in AERELAY_PROXY_PASSWORD"},
};

struct grammar {
    char letters[2 * OPTION_SPECS_MAX + 3];
    struct option names[OPTION_SPECS_MAX];
};

static void build_grammar(struct grammar *grammar)
{
    struct text letters = text_on(grammar->letters, sizeof grammar->letters);
    struct option *next = grammar->names;

    text_add(&letters, "-:");
    for (int i = 0; option_specs[i].help != NULL; i++) {
        const struct option_spec *spec = &option_specs[i];
        const bool has_value = spec->kind != VALUE_NONE;

        if (spec->letter != 0)
            text_add_bytes(&letters, (char[]){spec->letter, ':'}, has_value ? 2 : 1);
        if (spec->name != NULL)
            *next++ = (struct option){spec->name, has_value ? required_argument : no_argument, NULL,
                                      CODE_LONG + i};
    }
    *next = (struct option){0};
}

/* The value after "=" is left out, since it may be a secret. */
static bool refuse_unknown(const char *word, struct fault *fault)
{
    const int length = (int)size_min(strcspn(word, "="), 200);

    for (size_t i = 0; i < COUNT(foreign_options); i++) {
        if (strncmp(word, foreign_options[i].prefix, strlen(foreign_options[i].prefix)) == 0)
            return FAIL_USAGE(fault, "%.*s is another nc's option: %s", length, word,
                              foreign_options[i].advice);
    }
    return FAIL_USAGE(fault, "unknown option %.*s (see --help)", length, word);
}

static bool is_long_form(const char *word)
{
    return strncmp(word, "--", 2) == 0;
}

/* NULL also for an abbreviation, which a later option could make ambiguous. */
static const struct option_spec *find_spec(const char *word, int letter)
{
    const size_t length = is_long_form(word) ? strcspn(word + 2, "=") : 0;

    for (const struct option_spec *spec = option_specs; spec->help != NULL; spec++) {
        if (is_long_form(word) ? spec->name != NULL && strlen(spec->name) == length &&
                                     strncmp(spec->name, word + 2, length) == 0
                               : spec->letter != 0 && spec->letter == letter)
            return spec;
    }
    return NULL;
}

static const struct option_spec *find_spec_after_one_dash(const char *word)
{
    struct phrase doubled;

    snprintf(doubled.text, sizeof doubled.text, "-%s", word);
    return find_spec(doubled.text, 0);
}

/* nc's durations and sizes are whole numbers. */
static bool has_unit(const struct option_spec *spec, const char *value)
{
    return (spec->kind == VALUE_DURATION || spec->kind == VALUE_QUIT || spec->kind == VALUE_SIZE) &&
           value[strspn(value, "-0123456789")] != '\0';
}

static bool take_option(struct scan *scan, const char *word, int code, struct fault *fault)
{
    const bool is_long = is_long_form(word);
    const bool is_malformed = code == '?' || code == ':';
    const int letter = is_malformed ? optopt : code;
    const struct option_spec *spec = find_spec(word, letter);

    if (spec == NULL && !is_long && find_spec_after_one_dash(word) != NULL)
        return FAIL_USAGE(fault, "%s: a long option starts with two dashes", word);
    if (spec == NULL)
        return refuse_unknown(
            is_long || letter <= ' ' || letter > '~' ? word : (char[]){'-', (char)letter, 0},
            fault);
    if (is_malformed)
        return FAIL_USAGE(fault, "%s %s value", option_label(spec, is_long).text,
                          spec->kind == VALUE_NONE ? "takes no" : "needs a");
    if (spec->kind == VALUE_TEXT && scan->uses[spec - option_specs] != OPTION_UNUSED)
        return FAIL_USAGE(fault, "--%s can be given only once", spec->name);
    scan->uses[spec - option_specs] = is_long ? OPTION_LONG : OPTION_SHORT;
    scan->has_own_syntax |= is_long || has_unit(spec, optarg);
    return option_store(spec, is_long, optarg, &scan->settings, fault);
}

static struct settings default_settings(const struct rule_options *rule)
{
    return (struct settings){.rule = *rule,
                             .server = {.stats = UNSET,
                                        .max_time = UNSET,
                                        .drain = UNSET,
                                        .busy_poll = UNSET,
                                        .workers = UNSET},
                             .proxy_kind = UNSET,
                             .send_proxy = UNSET};
}

/* Operands move to the front, into places that getopt_long is done with. */
bool scan_words(struct scan *scan, char **words, const struct rule_options *defaults,
                struct fault *fault)
{
    struct grammar grammar;
    int count = 0;
    int at = 1;

    *scan = (struct scan){.settings = default_settings(defaults), .operands = words + 1};
    while (words[count] != NULL)
        count++;
    build_grammar(&grammar);
    optind = 0;
    for (int code; (code = getopt_long(count, words, grammar.letters, grammar.names, NULL)) != -1;
         at = optind) {
        if (code == CODE_OPERAND)
            scan->operands[scan->operand_count++] = optarg;
        else if (!take_option(scan, words[at], code, fault))
            return false;
    }
    if (at < count)
        scan->command = words + at + 1;
    return true;
}

static size_t index_of(const char *name)
{
    size_t i = 0;

    while (option_specs[i].help != NULL &&
           (option_specs[i].name == NULL || strcmp(option_specs[i].name, name) != 0))
        i++;
    return i;
}

bool scan_has(const struct scan *scan, const char *name)
{
    return scan->uses[index_of(name)] != OPTION_UNUSED;
}

struct phrase scan_label(const struct scan *scan, const char *name)
{
    return option_label(&option_specs[index_of(name)], scan->uses[index_of(name)] != OPTION_SHORT);
}
