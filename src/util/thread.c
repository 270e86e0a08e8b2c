#include "util/thread.h"

#include <errno.h>
#include <signal.h>

/* The defaults run from 128 KiB, too little for a resolver, to 8 MiB. */
enum { STACK_SIZE = 1024 * 1024 };

bool thread_start(pthread_t *handle, void *(*run)(void *), void *data)
{
    pthread_attr_t attributes;
    pthread_t detached;
    sigset_t all;
    sigset_t previous;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (handle == NULL)
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    const int error = pthread_create(handle != NULL ? handle : &detached, &attributes, run, data);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    errno = error;
    return error == 0;
}
