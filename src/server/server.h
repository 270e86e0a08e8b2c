/* The whole process: runs the job that the rules ask for, under its signals and limits. */
#ifndef SERVER_SERVER_H
#define SERVER_SERVER_H

#include "connection/rule.h"

enum { SERVER_WORKERS_MAX = 256 };

/* Durations are UNSET unless the user gave them. */
struct server_options {
    const struct job_ops *job;
    usec stats;
    usec max_time;
    usec drain;
    usec busy_poll;
    int64_t workers; /* UNSET for auto */
    struct tls_passphrases passphrases;
    const char *user;
    const char *pcap;
    const char *metrics;
    struct address metrics_address; /* parsed from that */
    bool dry_run;
};

/* Reads the rules, afresh each time. A reload calls it on a thread that may outlive the server,
 * so `data` must last as long as the process. The caller clears the set, also after a failure. */
struct rule_loader {
    bool (*load)(void *data, struct rule_set *set, struct fault *fault);
    void *data;
};

/* Loads the rules, which chooses the options' job, and leaves them prepared or, if it serves them,
 * cleared. Returns the signal that the process should now die of, or 0 and the outcome in the
 * fault. */
int server_run(const struct server_options *options, struct rule_set *rules,
               struct rule_loader loader, struct log *log, struct fault *fault);

#endif
