/* The memory of malloc. */
#ifndef UTIL_HEAP_H
#define UTIL_HEAP_H

#include <stdbool.h>
#include <stddef.h>

/* Returns what is free to the system. Unasked, glibc keeps what a crowd of connections has freed.
 */
void heap_give_back(void);

/* Whether that much could be allocated now. */
bool heap_has_room(size_t size);

#endif
