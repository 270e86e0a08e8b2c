/* What the loop needs from the system's polling interface. Exactly one backend_*.c is linked; it
 * also defines aeGetApiName. Masks here hold directions only, never AE_BARRIER. */
#ifndef AE_BACKEND_H
#define AE_BACKEND_H

#include "ae.h"

#include <stdbool.h>

#define AE_DIRECTIONS (AE_READABLE | AE_WRITABLE)

/* The most events that one poll reports. Those left over come first in the next. */
#define AE_BATCH 256

typedef struct aeBackend aeBackend;

typedef struct {
    int fd;
    int mask;
} aeFired;

typedef enum {
    AE_WATCH_DONE,
    AE_WATCH_ALWAYS_READY, /* the kernel won't watch this descriptor, and it never has to wait */
    AE_WATCH_FAILED        /* errno is set */
} aeWatchResult;

/* Returns NULL with errno set on failure. */
aeBackend *aeBackendCreate(void);
void aeBackendDelete(aeBackend *backend);

/* True if the kernel stops watching a descriptor once it has reported it. */
bool aeBackendIsOneShot(void);

/* Changes the directions that the kernel watches. `from` and `to` differ, and either may be
 * AE_NONE. Unless the result is AE_WATCH_DONE, the kernel still watches `from`. */
aeWatchResult aeBackendWatch(aeBackend *backend, int fd, int from, int to);

/* Waits `timeoutMs` at most, or for ever if that is -1, and stores up to AE_BATCH events. A
 * descriptor may appear once per direction. Returns their number, or AE_ERR with errno set. */
int aeBackendPoll(aeBackend *backend, int timeoutMs, aeFired *fired);

#endif
