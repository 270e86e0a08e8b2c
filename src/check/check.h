/* -z: tries all targets at once, and with --wait again and again, until they pass; or
 * with --repeat a number of times. */
#ifndef CHECK_CHECK_H
#define CHECK_CHECK_H

#include "server/job.h"

extern const struct job_ops check_job;

#endif
