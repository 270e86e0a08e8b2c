#include "server/stats_lines.h"

#include <stdlib.h>

struct rule_line {
    struct list node;
    struct stats_meter meter;
    struct totals totals;
    char name[];
};

/* NULL when memory is short. */
static struct rule_line *add_line(struct stats_lines *lines, const struct service *first)
{
    const struct address_name name = service_line_name(first);
    const size_t size = strlen(name.text) + 1;
    struct rule_line *line = malloc(sizeof *line + size);

    if (line == NULL)
        return NULL;
    *line = (struct rule_line){.meter.time = first->meter.time};
    memcpy(line->name, name.text, size);
    list_append(&lines->waiting, &line->node);
    return line;
}

static void add_counts(struct rule_line *line, struct service *service, usec now)
{
    struct totals totals = {{0}};

    stats_collect(&totals, &service->owner.stats);
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
        line->totals.counts[counter] += totals.counts[counter];
        line->meter.totals.counts[counter] += service->meter.totals.counts[counter];
    }
    service->meter = (struct stats_meter){now, totals};
}

/* The ports of a range are neighbours, and share a line. A rule whose line finds no memory still
 * counts in the total. */
static void add_lines(struct stats_lines *lines, usec now)
{
    const struct rule *range = NULL;
    struct rule_line *line = NULL;

    LIST_EACH (node, &lines->table->active) {
        struct service *service = service_of(node);

        if (range == NULL || service->rule->range != range)
            line = add_line(lines, service);
        range = service->rule->range;
        if (line != NULL)
            add_counts(line, service, now);
    }
}

static void read_counts(struct stats_lines *lines)
{
    const usec now = clock_now();

    lines->is_writing = true;
    lines->is_wanted_again = false;
    if (lines->has_rule_lines)
        add_lines(lines, now);
    lines->total = service_table_totals(lines->table);
}

static usec write_line(struct slices *slices)
{
    struct stats_lines *lines = CONTAINER_OF(slices, struct stats_lines, slices);
    struct log *log = service_loop(&lines->table->shared)->log;

    if (!list_is_empty(&lines->waiting)) {
        struct rule_line *line = CONTAINER_OF(lines->waiting.next, struct rule_line, node);

        stats_report(log, &line->meter, line->name, &line->totals);
        list_remove(&line->node);
        free(line);
    } else if (lines->is_writing) {
        stats_report(log, &lines->meter, NULL, &lines->total);
        lines->is_writing = false;
    } else if (lines->is_wanted_again) {
        read_counts(lines);
    } else {
        return FOREVER;
    }
    return 0;
}

void stats_lines_init(struct stats_lines *lines, struct service_table *table, bool has_rule_lines)
{
    *lines = (struct stats_lines){.table = table, .has_rule_lines = has_rule_lines};
    list_init(&lines->waiting);
    stats_meter_init(&lines->meter);
    slices_init(&lines->slices, &service_loop(&table->shared)->timers, write_line);
}

void stats_lines_report(struct stats_lines *lines)
{
    lines->is_wanted_again = true;
    if (!timer_is_running(&lines->slices.timer))
        slices_run(&lines->slices);
}

void stats_lines_flush(struct stats_lines *lines)
{
    slices_finish(&lines->slices);
}
