/* --metrics: the address on which a server tells what it is doing. It lives on the main thread, and
 * no reload changes it. */
#ifndef SERVER_MONITOR_H
#define SERVER_MONITOR_H

#include "server/scrape.h"

struct monitor {
    struct scrape_site site;
    struct rule *rule; /* only holds the address and the default options; NULL without --metrics */
    struct listener listener;
    struct timer retry;
};

void monitor_init(struct monitor *monitor, struct job *job, const struct service_table *table);

/* These do nothing without --metrics. */
bool monitor_bind(struct monitor *monitor, struct service_shared *shared, struct fault *fault);
void monitor_start(struct monitor *monitor);
void monitor_stop(struct monitor *monitor);

void monitor_note_reload(struct monitor *monitor, bool has_failed);

#endif
