#include "connection/job.h"

#include <stdlib.h>

void *job_new(size_t size, const struct job_ops *ops, struct worker *worker)
{
    struct job *job = calloc(1, size);

    if (job != NULL)
        *job = (struct job){.ops = ops, .worker = worker};
    return job;
}
