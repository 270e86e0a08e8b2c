/* Sorts the words of a command line into options and the rest. One thread at a time. */
#ifndef CLI_SCAN_H
#define CLI_SCAN_H

#include "cli/options.h"

enum option_use { OPTION_UNUSED, OPTION_SHORT, OPTION_LONG };

struct scan {
    struct settings settings;
    enum option_use uses[OPTION_SPECS_MAX]; /* in the order of the table */
    char **operands;                        /* points into the words */
    size_t operand_count;
    bool has_own_syntax; /* an option that nc would not take */
    enum mode mode;      /* once the operands are parsed */
    char **command;      /* after "--", ending in NULL; or NULL */
};

/* The words start with the program's name and end in NULL. It reorders and rewrites them. The
 * settings start from the given options; what it adds to their lists is the caller's to free,
 * also after a failure. */
bool scan_words(struct scan *scan, char **words, const struct rule_options *defaults,
                struct fault *fault);

/* Whether the option with this long name was given, and how it was written. */
bool scan_has(const struct scan *scan, const char *name);
struct phrase scan_label(const struct scan *scan, const char *name);

#endif
