#include "cli/cli.h"

#include "cli/options.h"

enum { LABEL_WIDTH = 28 };

static const char *const forms[][2] = {
    {"ADDRESS", "connect stdin and stdout to a peer"},
    {"-l ADDRESS", "the same, with the first client"},
    {"-l ADDRESS echo", "echo for any number of clients"},
    {"-l ADDRESS relay TARGET...", "forward them"},
    {"-l ADDRESS exec -- COMMAND...", "run COMMAND for each of them"},
    {"-z ADDRESS... [-- COMMAND...]", "check, then become COMMAND"},
    {"--config FILE", "many echo, relay and exec rules"},
};

static void print_option(const struct option_spec *spec)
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

void cli_print_help(const char *program)
{
    printf("Usage, with options anywhere before --:\n");
    for (size_t i = 0; i < COUNT(forms); i++)
        printf("  %s %-30s %s\n", program, forms[i][0], forms[i][1]);
    printf("\nAn ADDRESS is HOST PORT, HOST:PORT or [::1]:PORT, perhaps after tcp://, udp://\n"
           "or tls://; or unix:PATH or unixgram:PATH. After -l also PORT, :PORT or fd:N.\n"
           "T is a duration such as 250ms, 5s or 2m, and SIZE a size such as 64k or 10M.\n");
    for (const struct option_spec *spec = option_specs; spec->help != NULL; spec++) {
        if (spec->name == NULL)
            printf("\n%s:\n", spec->help);
        else
            print_option(spec);
    }
    printf("\nExit status: 0 done, 1 refused or check failed, 2 usage, 3 name lookup,\n"
           "4 timeout, 5 TLS, 6 transfer broke. The reference is aerelay(1).\n");
}

void cli_print_version(void)
{
    printf("%s\nevent loop: %s\nTLS: %s\nfast paths:%s\n", PACKAGE_STRING, aeGetApiName(),
           tls_library(), FAST_PATHS);
}
