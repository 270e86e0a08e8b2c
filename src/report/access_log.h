/* The lines about the clients of one listening address. Any thread may call in. */
#ifndef REPORT_ACCESS_LOG_H
#define REPORT_ACCESS_LOG_H

#include "report/log.h"

/* One connection or flow that has ended. */
struct access_log_entry {
    struct log_subject client;
    const char *target;
    uint64_t bytes_in;
    uint64_t bytes_out;
    usec started;
    const char *reason;
};

void access_log_closed(struct log *log, const struct access_log_entry *entry);
void access_log_error(struct log *log, struct log_limit *limit, struct log_subject client,
                      const char *cause);

/* With -v, for a client that --allow or --deny shut out. */
void access_log_denied(struct log *log, struct log_limit *limit, struct log_subject client);

#endif
