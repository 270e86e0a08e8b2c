#include "cli/cli.h"

#include "cli/options.h"

enum { LABEL_WIDTH = 28, LINE_WIDTH = 80 };

static const char *const forms[][2] = {
    {"ADDRESS", "connect stdin and stdout to a peer"},
    {"-l ADDRESS", "the same, with the first client"},
    {"-l ADDRESS echo", "echo for any number of clients"},
    {"-l ADDRESS relay TARGET...", "forward them"},
    {"-l ADDRESS exec -- COMMAND...", "run COMMAND for each of them"},
    {"ADDRESS relay TARGET...", "open both, and join them"},
    {"ADDRESS exec -- COMMAND...", "give COMMAND the connection"},
    {"-z ADDRESS... [-- COMMAND...]", "check, then become COMMAND"},
    {"--config FILE", "many echo, relay and exec rules"},
};

/* The short help explains these, and only names the others. */
static const char *const common_options[] = {
    "udp",  "half-close", "keep-open", "timeout", "wait",    "expect",   "ca",
    "cert", "psk",        "proxy",     "allow",   "verbose", "textdump", "metrics",
};

static bool is_common(const struct option_spec *spec)
{
    for (size_t i = 0; i < COUNT(common_options); i++) {
        if (spec->name != NULL && strcmp(spec->name, common_options[i]) == 0)
            return true;
    }
    return false;
}

static void print_usage(const char *program)
{
    printf("Usage, with options anywhere before --:\n");
    for (size_t i = 0; i < COUNT(forms); i++)
        printf("  %s %-30s %s\n", program, forms[i][0], forms[i][1]);
    printf("\nAn ADDRESS is HOST PORT, HOST:PORT or [::1]:PORT, perhaps after tcp://, udp://,\n"
           "tls:// or tunnel://; or unix:PATH, unixgram:PATH, serial:PATH,RATE or pty:LINK.\n"
           "After -l also PORT, :PORT, :PORT-PORT or fd:N; after -z also a service's URL.\n"
           "T is a duration such as 250ms, 5s or 2m, and SIZE a size such as 64k or 10M.\n");
}

static void explain_option(const struct option_spec *spec)
{
    char buffer[2 * LABEL_WIDTH];
    struct text label = text_on(buffer, sizeof buffer);

    text_add(&label, "%2s%c %s", spec->letter != 0 ? option_label(spec, false).text : "",
             spec->letter != 0 ? ',' : ' ', option_label(spec, true).text);
    if (spec->value_name != NULL)
        text_add(&label, " %s", spec->value_name);
    if (label.length > LABEL_WIDTH)
        printf("  %s\n  %*s  %s\n", buffer, LABEL_WIDTH, "", spec->help);
    else
        printf("  %-*s  %s\n", LABEL_WIDTH, buffer, spec->help);
}

/* Goes on from `column`, or on a new line if it doesn't fit. Returns the column after it. */
static int name_option(const struct option_spec *spec, int column)
{
    char buffer[2 * LABEL_WIDTH];
    struct text label = text_on(buffer, sizeof buffer);

    if (spec->letter != 0)
        text_add(&label, "%s/", option_label(spec, false).text);
    text_add(&label, "%s", option_label(spec, true).text);
    if (column + 1 + (int)label.length > LINE_WIDTH)
        column = printf("\n   ") - 1;
    return column + printf(" %s", buffer);
}

static void print_all_options(void)
{
    for (const struct option_spec *spec = option_specs; spec->help != NULL; spec++) {
        if (spec->name == NULL)
            printf("\n%s:\n", spec->help);
        else
            explain_option(spec);
    }
}

static void print_common_options(void)
{
    printf("\nCommon options:\n");
    for (const struct option_spec *spec = option_specs; spec->help != NULL; spec++) {
        if (is_common(spec))
            explain_option(spec);
    }
}

static void print_other_options(void)
{
    int column = 0;

    printf("\nThe others, which --help -v explains:");
    for (const struct option_spec *spec = option_specs; spec->help != NULL; spec++) {
        if (spec->name == NULL)
            column = printf("\n  %s:", spec->help) - 1;
        else if (!is_common(spec))
            column = name_option(spec, column);
    }
    printf("\n");
}

void cli_print_help(const char *program, bool verbose)
{
    print_usage(program);
    if (verbose) {
        print_all_options();
    } else {
        print_common_options();
        print_other_options();
    }
    printf("\nExit status: 0 done, 1 refused or check failed, 2 usage, 3 name lookup,\n"
           "4 timeout, 5 TLS, 6 transfer broke. The reference is aerelay(1).\n");
}

void cli_print_version(void)
{
    printf("%s\nevent loop: %s\nTLS: %s\nfast paths:%s\n", PACKAGE_STRING, aeGetApiName(),
           tls_library(), FAST_PATHS);
}
