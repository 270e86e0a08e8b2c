#include "server/metric_rows.h"

#include <stdlib.h>

#include "server/metrics.h"
#include "util/array.h"

enum { LABEL_MAX = METRICS_LINE_MAX / 4 };

void metric_add_label_value(struct text *text, const char *value)
{
    char buffer[LABEL_MAX / 2];
    struct text printable = text_on(buffer, sizeof buffer);

    text_add_printable(&printable, value, strlen(value));
    for (size_t i = 0; i < printable.length; i++) {
        if (buffer[i] == '"' || buffer[i] == '\\')
            text_add_byte(text, '\\');
        text_add_bytes(text, buffer + i, 1);
    }
}

static void free_row(struct metric_row *row)
{
    rule_release(row->rule);
    free(row);
}

static bool add_row(struct metric_rows *rows, const struct service_stats *stats, struct rule *rule)
{
    char buffer[LABEL_MAX];
    struct text label = text_on(buffer, sizeof buffer);
    struct metric_row **items =
        array_make_room(rows->items, rows->count, sizeof(struct metric_row *));

    if (items == NULL)
        return false;
    rows->items = items;
    metric_add_label_value(&label, stats->name.text);
    struct metric_row *row = calloc(1, sizeof *row + label.length + 1);
    if (row == NULL)
        return false;
    memcpy(row->label, buffer, label.length);
    row->rule = rule != NULL ? rule_retain(rule) : NULL;
    stats_collect(&row->totals, stats);
    row->active = totals_active(&row->totals);
    items[rows->count++] = row;
    return true;
}

static bool add_rows(struct metric_rows *rows, const struct list *services, bool are_in_service)
{
    LIST_EACH (node, services) {
        struct service *service = service_of(node);

        if (!add_row(rows, &service->owner.stats, are_in_service ? service->rule : NULL))
            return false;
    }
    return true;
}

/* By name, and of one name the rules in service first. */
static int compare_rows(const void *first, const void *second)
{
    const struct metric_row *a = *(struct metric_row *const *)first;
    const struct metric_row *b = *(struct metric_row *const *)second;
    const int order = strcmp(a->label, b->label);

    return order != 0 ? order : (a->rule == NULL) - (b->rule == NULL);
}

/* The counts of a removed rule will vanish with its last client, and must not make the counters of
 * a rule with its name go back. */
static void merge(struct metric_row *row, const struct metric_row *namesake)
{
    row->active += namesake->active;
    for (enum counter counter = 0; namesake->rule != NULL && counter < COUNTER_COUNT; counter++)
        row->totals.counts[counter] += namesake->totals.counts[counter];
}

static void merge_namesakes(struct metric_rows *rows)
{
    struct metric_row **items = rows->items;
    size_t kept = 0;

    if (rows->count > 0)
        qsort(items, rows->count, sizeof(struct metric_row *), compare_rows);
    for (size_t i = 0; i < rows->count; i++) {
        if (kept > 0 && strcmp(items[kept - 1]->label, items[i]->label) == 0) {
            merge(items[kept - 1], items[i]);
            free_row(items[i]);
        } else {
            items[kept++] = items[i];
        }
    }
    rows->count = kept;
}

/* Clients of a shared address that asked for no rule's name. */
static bool add_strays(struct metric_rows *rows, struct counters strays)
{
    return counters_get(&strays, COUNTER_DENIED) + counters_get(&strays, COUNTER_FAILED) == 0 ||
           add_row(
               rows,
               &(struct service_stats){.counters = &strays, .worker_count = 1, .name = {"none"}},
               NULL);
}

bool metric_rows_read(struct metric_rows *rows, const struct service_table *table)
{
    if (!add_rows(rows, &table->active, true) || !add_rows(rows, &table->retired, false) ||
        !add_strays(rows, table->shared.strays))
        return false;
    merge_namesakes(rows);
    return true;
}

bool metric_rows_drop_last(struct metric_rows *rows)
{
    if (rows->count == 0)
        return false;
    free_row(rows->items[--rows->count]);
    return true;
}

void metric_rows_destroy(struct metric_rows *rows)
{
    while (metric_rows_drop_last(rows))
        continue;
    free(rows->items);
}
