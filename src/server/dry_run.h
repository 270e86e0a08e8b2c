/* --dry-run: finds what a start, a first client or a reload would run into, and binds nothing. */
#ifndef SERVER_DRY_RUN_H
#define SERVER_DRY_RUN_H

#include "server/job.h"

/* For a job that has only its options, its prepared rules, its loader and its shared_tls. With
 * --user, the process becomes that user. */
bool dry_run(const struct job *job, usec deadline, struct fault *fault);

#endif
