#include "server/stats_lines.h"

#include <stdlib.h>

struct rule_line {
    struct list node;
    struct stats_meter meter;
    struct totals totals;
    char name[];
};

/* A rule whose line finds no memory still counts in the total. */
static void add_line(struct stats_lines *lines, struct service *service, usec now)
{
    const char *name = service->owner.stats.name.text;
    const size_t size = strlen(name) + 1;
    struct rule_line *line = malloc(sizeof *line + size);

    if (line == NULL)
        return;
    *line = (struct rule_line){.meter = service->meter};
    memcpy(line->name, name, size);
    stats_collect(&line->totals, &service->owner.stats);
    service->meter = (struct stats_meter){now, line->totals};
    list_append(&lines->waiting, &line->node);
}

static void read_counts(struct stats_lines *lines)
{
    const usec now = clock_now();

    lines->is_writing = true;
    lines->is_wanted_again = false;
    if (lines->has_rule_lines) {
        LIST_EACH (node, &lines->table->active)
            add_line(lines, service_of(node), now);
    }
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
