/* Reads a config file as lines of words. What the words mean is the command line's business. */
#ifndef CLI_CONFIG_FILE_H
#define CLI_CONFIG_FILE_H

#include <stdio.h>

#include "util/fault.h"

enum { CONFIG_LINE_MAX = 4096, CONFIG_RULES_MAX = 10000 };

struct config_reader {
    FILE *file;
    unsigned long line; /* the number of the one last read */
    size_t count;       /* of its words; 0 at the end of the file */
    char *words[CONFIG_LINE_MAX / 2 + 3];
    char text[CONFIG_LINE_MAX + 4];
};

/* Goes to the next line that has words, which then start at words[1]. A line may end in LF, CR LF
 * or CR, and start with a BOM. Words are cut and quoted as in a shell, with no expansion. */
bool config_next_line(struct config_reader *reader, struct fault *fault);

#endif
