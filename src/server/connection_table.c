#include "server/connection_table.h"

#include <inttypes.h>
#include <stdio.h>

#define STDERR_RETRY (50 * MILLISECOND)
#define COLUMNS "%6s  %-21s  %-21s  %-21s  %7s  %7s  %10s  %10s  %s"

enum { ROWS_PER_TURN = 256 };

static const char *const waits_for_names[] = {
    [WAITS_FOR_NOTHING] = NULL,          [WAITS_FOR_ROOM] = "max-conns",
    [WAITS_FOR_LOOKUP] = "lookup",       [WAITS_FOR_CONNECT] = "connect",
    [WAITS_FOR_HANDSHAKE] = "handshake", [WAITS_FOR_CLIENT] = "slow client",
    [WAITS_FOR_TARGET] = "slow target",  [WAITS_FOR_PAUSE] = "pause"};

struct census *connection_table_census(struct job *job, void (*done)(void *data), void *data)
{
    struct census *census = census_new(job->worker, done, data);

    if (census != NULL && job->ops->extend_census != NULL)
        job->ops->extend_census(job, census);
    return census;
}

static void add_optional(struct text *fields, const char *name, const char *value)
{
    if (value != NULL)
        log_add_field(fields, name, value);
    else
        text_add(fields, ",\"%s\":null", name);
}

/* All but those of the subject. */
static void add_fields(struct text *fields, const struct census_entry *entry)
{
    add_optional(fields, "target", entry->target);
    text_add(fields, ",\"age\":%.3f,\"idle\":%.3f,\"bytes_in\":%" PRIu64 ",\"bytes_out\":%" PRIu64,
             usec_to_seconds(entry->age), usec_to_seconds(entry->idle), entry->bytes_in,
             entry->bytes_out);
    add_optional(fields, "waits_for", waits_for_names[entry->waits_for]);
}

void connection_table_add_json(struct text *text, const struct census_entry *entry)
{
    char buffer[LOG_LINE_MAX - sizeof "}\n"];
    struct text fields = text_on(buffer, sizeof buffer);

    log_add_subject(&fields, &entry->subject);
    add_fields(&fields, entry);
    text_add(text, "{%s}\n", buffer + strlen(","));
}

static const char *or_dash(const char *word)
{
    return word != NULL ? word : "-";
}

static void print_row(struct log *log, const struct census_entry *entry)
{
    char buffer[LOG_LINE_MAX / 2];
    struct text fields = text_on(buffer, sizeof buffer);
    struct phrase id;

    snprintf(id.text, sizeof id.text, "%" PRIu64, entry->subject.id);
    add_fields(&fields, entry);
    log_about(log, &entry->subject, (struct log_entry){"connection", LOG_WAITS, buffer}, COLUMNS,
              id.text, entry->subject.rule, log_peer_name(&entry->subject).text,
              or_dash(entry->target), text_duration(entry->age).text,
              text_duration(entry->idle).text, text_size((double)entry->bytes_in).text,
              text_size((double)entry->bytes_out).text, or_dash(waits_for_names[entry->waits_for]));
}

static void print_rows(struct timer *timer)
{
    struct connection_table *table = CONTAINER_OF(timer, struct connection_table, timer);
    struct log *log = job_log(table->job);

    if (!spool_has_room(log_spool(log), table->mark)) {
        timer_start(timer, STDERR_RETRY);
        return;
    }
    for (int i = 0; i < ROWS_PER_TURN; i++) {
        const struct census_entry *entry = census_next(table->census);

        if (entry == NULL) {
            connection_table_cancel(table);
            return;
        }
        print_row(log, entry);
    }
    table->mark = log_spool(log)->added;
    timer_start(timer, 0);
}

static void give_up(struct connection_table *table)
{
    log_notice(job_log(table->job), "error", "can't list the connections: out of memory");
    connection_table_cancel(table);
}

static void on_census(void *data)
{
    struct connection_table *table = data;

    if (!census_is_whole(table->census)) {
        give_up(table);
        return;
    }
    log_write(job_log(table->job), (struct log_entry){"connections", LOG_WAITS, NULL}, COLUMNS,
              "ID", "RULE", "PEER", "TARGET", "AGE", "IDLE", "IN", "OUT", "WAITS FOR");
    table->mark = log_spool(job_log(table->job))->added;
    timer_start(&table->timer, 0);
}

void connection_table_init(struct connection_table *table, struct job *job)
{
    *table = (struct connection_table){.job = job};
    timer_init(&table->timer, &job->worker->loop.timers, print_rows);
}

void connection_table_print(struct connection_table *table)
{
    struct spool *spool = log_spool(job_log(table->job));

    if (table->census != NULL || !spool_has_room(spool, table->mark))
        return;
    table->census = connection_table_census(table->job, on_census, table);
    if (table->census == NULL)
        give_up(table);
}

void connection_table_cancel(struct connection_table *table)
{
    timer_stop(&table->timer);
    census_free(table->census);
    table->census = NULL;
}
