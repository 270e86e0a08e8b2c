/* A server's lines of stats. All counts are read at one moment, and then written in slices. */
#ifndef SERVER_STATS_LINES_H
#define SERVER_STATS_LINES_H

#include "server/service_table.h"
#include "util/slices.h"

struct stats_lines {
    struct service_table *table;
    bool has_rule_lines;
    struct slices slices;
    struct list waiting; /* the lines of rules */
    struct totals total;
    struct stats_meter meter;
    bool is_writing;
    bool is_wanted_again;
};

void stats_lines_init(struct stats_lines *lines, struct service_table *table, bool has_rule_lines);

/* A line for each rule, if it has those, and then the total. During one report, this asks for one
 * more after it. */
void stats_lines_report(struct stats_lines *lines);

/* Writes at once all that has been asked for. */
void stats_lines_flush(struct stats_lines *lines);

#endif
