/* The rate of a serial line, in bits a second. */
#ifndef UTIL_BAUD_H
#define UTIL_BAUD_H

#include <stdbool.h>
#include <stdint.h>

/* Sets both directions. False with errno set if the system or the device won't run at that rate. */
bool baud_set(int fd, uint32_t rate);

#endif
