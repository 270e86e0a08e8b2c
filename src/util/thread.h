/* Threads that take no signals, so that every signal reaches the main loop. */
#ifndef UTIL_THREAD_H
#define UTIL_THREAD_H

#include <pthread.h>
#include <stdbool.h>

/* With a NULL handle the thread is detached. On failure errno says why. */
bool thread_start(pthread_t *handle, void *(*run)(void *), void *data);

#endif
