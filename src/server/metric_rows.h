/* A copy of all services' counts at one moment, with one row for each name. */
#ifndef SERVER_METRIC_ROWS_H
#define SERVER_METRIC_ROWS_H

#include "server/service_table.h"

/* All that has one value of the label `rule`. */
struct metric_row {
    struct rule *rule; /* NULL if it is not in service */
    struct totals totals;
    uint64_t active;
    char label[];
};

struct metric_rows {
    struct metric_row **items;
    size_t count;
};

/* Into zeroed rows, which need destroying also if memory was short. */
bool metric_rows_read(struct metric_rows *rows, const struct service_table *table);

/* False if there was none. */
bool metric_rows_drop_last(struct metric_rows *rows);
void metric_rows_destroy(struct metric_rows *rows);

/* A label must be valid UTF-8, with its quotes and backslashes escaped. */
void metric_add_label_value(struct text *text, const char *value);

#endif
