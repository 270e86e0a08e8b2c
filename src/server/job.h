/* What the process is there to do, as its main loop sees it. */
#ifndef SERVER_JOB_H
#define SERVER_JOB_H

#include "connection/rule.h"
#include "connection/worker.h"
#include "server/descriptors.h"
#include "server/registries.h"
#include "server/server.h"

struct census;
struct job;

struct job_ops {
    size_t size; /* of the job, which starts out zeroed */
    void (*init)(struct job *job);
    /* Optional. What may need privileges: binding. */
    bool (*bind)(struct job *job);
    bool (*start)(struct job *job);
    /* Once the loop has ended, also after a failed start: ends whatever still goes on. If
     * --max-time cut the job short, its fault says so already. */
    void (*stop)(struct job *job);
    /* Optional, and only a job that has them survives the signals that ask for them. */
    void (*drain)(struct job *job);
    void (*reload)(struct job *job);
    /* Optional; without it, the job's own counters are the stats. */
    void (*report)(struct job *job);
    /* Optional. Adds the clients that are not the main worker's. */
    void (*extend_census)(struct job *job, struct census *census);
    /* Optional. Frees what the job holds, and not the job. */
    void (*destroy)(struct job *job);
};

/* The first member of every job. An operation that is false has filled the fault. */
struct job {
    const struct job_ops *ops;
    /* All borrowed. The rules are prepared. */
    const struct server_options *options;
    const struct descriptor_limit *limit;
    struct rule_set *rules;
    struct rule_loader loader;
    struct tls_shared *shared_tls;
    struct worker *worker;

    struct registries registries;
    struct counters counters;
    bool is_done;
    bool ends_by_signal; /* as its usual end, and not as an interruption */
    struct fault fault;  /* its status is the exit status; with no text, all has been said */
};

/* One connection at a time, whose outcome is the exit status. */
extern const struct job_ops single_job;

/* One connect, whose socket goes to another program. */
extern const struct job_ops pass_socket_job;

/* Any number of rules and clients. It clears the set of rules once they are in service. */
extern const struct job_ops serve_job;

static inline struct log *job_log(const struct job *job)
{
    return job->worker->loop.log;
}

#endif
