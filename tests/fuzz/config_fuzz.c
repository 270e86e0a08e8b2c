/* A config file: its words survive quoting, its rules are sound, and an error names its line. */
#include "cli/config_file.h"
#include "rules.h"

#define NAME "fuzz.conf"

static FILE *file_of(struct bytes text)
{
    FILE *file = fmemopen(NULL, text.size + 1, "w+");

    REQUIRE(file != NULL && fwrite(text.data, 1, text.size, file) == text.size);
    rewind(file);
    return file;
}

static void add_quoted(struct text *line, const char *word)
{
    text_add(line, "'");
    for (; *word != '\0'; word++)
        text_add_bytes(line, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    text_add(line, "' ");
}

static void check_words_survive_quoting(const struct config_reader *reader)
{
    char buffer[CONFIG_LINE_MAX + 2];
    struct text line = text_on(buffer, sizeof buffer);
    struct fault fault;

    for (size_t i = 1; i <= reader->count; i++)
        add_quoted(&line, reader->words[i]);
    if (line.length > CONFIG_LINE_MAX)
        return;
    struct config_reader again = {.file = file_of((struct bytes){line.data, line.length})};
    REQUIRE(config_next_line(&again, &fault) && again.count == reader->count);
    for (size_t i = 1; i <= reader->count; i++)
        REQUIRE(strcmp(again.words[i], reader->words[i]) == 0);
    fclose(again.file);
}

/* Returns the number of lines that have words, up to the first that is malformed. */
static size_t check_lines(struct config_reader *reader)
{
    struct fault fault;
    size_t count = 0;

    for (; config_next_line(reader, &fault) && reader->count > 0; count++)
        check_words_survive_quoting(reader);
    return count;
}

static void check_rules(const struct rule_set *set, unsigned long last_line)
{
    for (size_t i = 0; i < set->count; i++) {
        const struct rule *rule = set->rules[i];

        REQUIRE(rule->left.is_shared || rule->options.redials);
        REQUIRE(rule->line > (i > 0 ? set->rules[i - 1]->line : 0) && rule->line <= last_line);
        check_rule(rule);
    }
}

static void check_error(const struct fault *fault, bool has_words, unsigned long last_line)
{
    check_fault(fault, STATUS_USAGE);
    if (strncmp(fault->text, NAME ":", strlen(NAME ":")) != 0) {
        REQUIRE(!has_words);
        return;
    }
    const unsigned long line = strtoul(fault->text + strlen(NAME ":"), NULL, 10);
    REQUIRE(line > 0 && line <= last_line);
}

static void fuzz(struct bytes input)
{
    char *const words[] = {"aerelay", "--config", NAME, NULL};
    struct config_reader reader = {.file = file_of(input)};
    const size_t rule_count = check_lines(&reader);
    struct cli cli;
    struct rule_set set = {0};
    struct fault fault = blank_fault();

    rewind(reader.file);
    REQUIRE(parse_words(&cli, COUNT(words) - 1, words, &fault));
    if (cli_load_file(&cli, reader.file, &set, &fault)) {
        REQUIRE(set.count > 0 && set.count == rule_count);
        check_rules(&set, reader.line);
    } else {
        check_error(&fault, rule_count > 0, reader.line);
    }
    rule_set_clear(&set);
    cli_destroy(&cli);
    fclose(reader.file);
}
