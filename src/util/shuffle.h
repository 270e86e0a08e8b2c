/* A random order, which is no secret. */
#ifndef UTIL_SHUFFLE_H
#define UTIL_SHUFFLE_H

#include <stddef.h>
#include <stdint.h>

/* The numbers below `count`, which is 65,536 at most, for the caller to free. NULL when memory is
 * short. */
uint16_t *shuffle_new(size_t count);

#endif
