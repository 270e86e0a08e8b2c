/* The memory of malloc. */
#ifndef UTIL_HEAP_H
#define UTIL_HEAP_H

/* Returns what is free to the system. Unasked, glibc keeps what a crowd of connections has freed.
 */
void heap_give_back(void);

#endif
