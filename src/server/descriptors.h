/* The limit on open descriptors, and how it is shared out. */
#ifndef SERVER_DESCRIPTORS_H
#define SERVER_DESCRIPTORS_H

#include <sys/resource.h>

#include "util/fd.h"

struct descriptor_limit {
    struct rlimit inherited;
    long usable; /* by the event loop */
};

/* Raises the soft limit to the hard one. */
struct descriptor_limit descriptors_raise(void);
void descriptors_restore(const struct descriptor_limit *limit);

/* Kernel pipes for each of that many loops. */
unsigned descriptors_pipes(const struct descriptor_limit *limit, long loops);

/* All that each of that many loops may hold. */
long descriptors_of_loop(const struct descriptor_limit *limit, long loops);

/* What is left for listeners and clients with that many loops. It calls fd_survey. */
long descriptors_spare(const struct descriptor_limit *limit, long loops);

#endif
