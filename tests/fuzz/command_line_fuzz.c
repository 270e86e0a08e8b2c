/* A command line, whose words are the input's lines. No file that it names is opened. */
#include "rules.h"

enum { WORDS_MAX = 100 };

static size_t cut_words(char *text, char *words[])
{
    size_t count = 0;

    words[count++] = "aerelay";
    while (text != NULL && count < WORDS_MAX)
        words[count++] = strsep(&text, "\n");
    return count;
}

static void fuzz(struct bytes input)
{
    char *text = string_of(input);
    char *words[WORDS_MAX + 1] = {0};
    struct cli cli;
    struct rule_set set = {0};
    struct fault fault = blank_fault();
    bool accepted = parse_words(&cli, cut_words(text, words), words, &fault);

    if (accepted && cli.request == CLI_RUN && cli.config == NULL) {
        accepted = cli_load(&cli, &set, &fault);
        REQUIRE(!accepted || set.count == 1);
    }
    if (!accepted)
        check_fault(&fault, STATUS_USAGE);
    else if (set.count > 0)
        check_rule(set.rules[0]);
    rule_set_clear(&set);
    cli_destroy(&cli);
    free(text);
}
