/* What the process is there to do, as its main loop sees it. */
#ifndef CONNECTION_JOB_H
#define CONNECTION_JOB_H

#include "connection/rule.h"
#include "connection/worker.h"

struct job;

struct job_ops {
    /* Optional. What may need privileges: binding. */
    bool (*bind)(struct job *job);
    bool (*start)(struct job *job);
    /* Once the loop has ended, also after a failed start: ends whatever still goes on. If
     * --max-time cut the job short, its fault says so already. */
    void (*stop)(struct job *job);
    /* Optional, and only a job that has them survives the signals that ask for them. */
    void (*drain)(struct job *job);
    void (*reload)(struct job *job);
    /* Optional; without it, the job's own counters is the stats. */
    void (*report)(struct job *job);
    void (*destroy)(struct job *job);
};

/* The first member of every job. An operation that is false has filled the fault. */
struct job {
    const struct job_ops *ops;
    struct worker *worker;
    struct counters counters;
    bool is_done;
    struct fault fault; /* its status is the exit status; with no text, all has been said */
};

/* Allocates `size` zeroed bytes that start with a job. NULL when memory is short. */
void *job_new(size_t size, const struct job_ops *ops, struct worker *worker);

/* These borrow the rule, and are NULL when memory is short. */
struct job *console_new(struct worker *worker, const struct rule *rule);
struct job *check_new(struct worker *worker, const struct rule *rule, long descriptor_limit);

static inline struct log *job_log(const struct job *job)
{
    return job->worker->loop.log;
}

#endif
