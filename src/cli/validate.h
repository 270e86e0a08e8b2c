/* Refuses options that contradict each other or would have no effect. */
#ifndef CLI_VALIDATE_H
#define CLI_VALIDATE_H

#include "cli/scan.h"

/* Before the addresses are parsed. */
bool validate_pairs(const struct scan *scan, struct fault *fault);

/* Of the rule that the words gave. */
bool validate_rule(const struct scan *scan, const struct rule *rule, struct fault *fault);

/* With a config file, the options of the process are on the command line and all others in it. */
bool validate_places(const struct scan *scan, bool is_command_line, struct fault *fault);

/* The part of validate_rule that is about ranges of ports. */
bool validate_ranges(const struct rule *rule, enum mode mode, struct fault *fault);

/* The part of validate_rule that is about what the targets' schemes ask. */
bool validate_urls(const struct rule *rule, struct fault *fault);

#endif
