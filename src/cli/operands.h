/* Works out a rule's mode, addresses and command from the words that are no options. */
#ifndef CLI_OPERANDS_H
#define CLI_OPERANDS_H

#include "cli/scan.h"

bool operands_parse(struct rule *rule, struct scan *scan, struct fault *fault);

/* Whether relay or exec follows the first address, on a line without -l. */
bool operands_name_a_mode(const struct scan *scan);

#endif
