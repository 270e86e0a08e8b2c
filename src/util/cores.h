#ifndef UTIL_CORES_H
#define UTIL_CORES_H

#include <stddef.h>

/* How many this process may use, by its affinity and its container's quota. At least 1. */
size_t cores_usable(void);

#endif
