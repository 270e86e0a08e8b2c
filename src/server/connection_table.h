/* The open connections for a reader: as JSON, and on SIGUSR2 as a table on stderr. */
#ifndef SERVER_CONNECTION_TABLE_H
#define SERVER_CONNECTION_TABLE_H

#include "connection/census.h"
#include "server/job.h"

struct connection_table {
    struct job *job;
    struct census *census; /* while it is being taken or printed */
    struct timer timer;
    uint64_t mark; /* in the log's spool */
};

/* Of all that the job serves. As census_new. */
struct census *connection_table_census(struct job *job, void (*done)(void *data), void *data);

/* One line of JSON. It is shorter than LOG_LINE_MAX. */
void connection_table_add_json(struct text *text, const struct census_entry *entry);

void connection_table_init(struct connection_table *table, struct job *job);

/* Prints it over the next turns, as fast as stderr takes it. Does nothing while it does so. */
void connection_table_print(struct connection_table *table);
void connection_table_cancel(struct connection_table *table);

#endif
