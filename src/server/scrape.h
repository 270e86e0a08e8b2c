/* One client of --metrics: its request, and the page in pieces. Whatever takes time is a step, and
 * all clients together take one step in a turn of the loop. */
#ifndef SERVER_SCRAPE_H
#define SERVER_SCRAPE_H

#include "server/job.h"
#include "server/metrics.h"

struct scrape;

/* What all scrapes share. */
struct scrape_site {
    struct job *job;
    const struct service_table *table;
    struct last_reload reload;
    struct list scrapes; /* the oldest first */
    size_t count;
    struct list ready; /* those that have a step to take */
    struct timer turn;
};

void scrape_site_init(struct scrape_site *site, struct job *job, const struct service_table *table);

/* Takes over the stream. */
void scrape_start(struct scrape_site *site, struct stream *stream);

/* Ends the oldest that is silent before its request, or after the answer. False if there is none.
 */
bool scrape_evict_idler(struct scrape_site *site);

void scrape_end_all(struct scrape_site *site);

#endif
