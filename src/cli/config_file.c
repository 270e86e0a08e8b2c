#include "cli/config_file.h"

#include <errno.h>
#include <string.h>

#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define BLANKS " \t\f\v"

static bool check_ending(FILE *file, int last, struct fault *fault)
{
    if (last == '\r') {
        const int next = getc(file);

        if (next != '\n')
            ungetc(next, file);
    }
    return !ferror(file) || FAIL_ERRNO(fault, STATUS_USAGE, errno, "can't read it");
}

/* Files that were joined may have a BOM on any line. */
static bool read_line(struct config_reader *reader, struct fault *fault)
{
    size_t length = 0;
    int next;

    reader->line++;
    while ((next = getc(reader->file)) != EOF && next != '\n' && next != '\r') {
        if (next == '\0')
            return FAIL_USAGE(fault,
                              "a NUL byte: the file must be UTF-8 text, not UTF-16 or binary");
        if (length == CONFIG_LINE_MAX)
            return FAIL_USAGE(fault, "the line is too long: the limit is %d bytes",
                              CONFIG_LINE_MAX);
        reader->text[length++] = (char)next;
        if (length == strlen(BOM) && memcmp(reader->text, BOM, length) == 0)
            length = 0;
    }
    reader->text[length] = '\0';
    return check_ending(reader->file, next, fault);
}

/* Between double quotes a backslash is kept, unless it protects what a shell would act on. */
static bool is_escape(const char *text, char quote)
{
    return text[0] == '\\' && quote != '\'' &&
           (quote == '\0' || (text[1] != '\0' && strchr("\"\\$`", text[1]) != NULL));
}

/* Unquotes the word at *cursor in place, ends it, and steps past it. */
static bool cut_word(char **cursor, struct fault *fault)
{
    const char *word = *cursor;
    char *from = *cursor;
    char *to = *cursor;
    char quote = '\0';

    for (; *from != '\0' && (quote != '\0' || strchr(BLANKS, *from) == NULL); from++) {
        if (is_escape(from, quote)) {
            if (*++from == '\0')
                return FAIL_USAGE(fault,
                                  "a backslash at the end: a rule can't go on in the next line");
            *to++ = *from;
        } else if (quote == '\0' && strncmp(from, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0) {
            return FAIL_USAGE(fault, "a no-break space before '%.40s': type a plain one",
                              from + strlen(NO_BREAK_SPACE));
        } else if (*from == quote) {
            quote = '\0';
        } else if (quote == '\0' && (*from == '\'' || *from == '"')) {
            quote = *from;
        } else {
            *to++ = *from;
        }
    }
    *cursor = *from != '\0' ? from + 1 : from;
    *to = '\0';
    return quote == '\0' || FAIL_USAGE(fault, "a quote (%c) is not closed in: %.200s", quote, word);
}

static bool cut_words(struct config_reader *reader, struct fault *fault)
{
    char *cursor = reader->text;

    reader->count = 0;
    for (;;) {
        cursor += strspn(cursor, BLANKS);
        if (*cursor == '\0' || *cursor == '#')
            return true;
        reader->words[++reader->count] = cursor;
        if (!cut_word(&cursor, fault))
            return false;
    }
}

bool config_next_line(struct config_reader *reader, struct fault *fault)
{
    reader->count = 0;
    while (reader->count == 0 && !feof(reader->file)) {
        if (!read_line(reader, fault) || !cut_words(reader, fault))
            return false;
    }
    return true;
}
