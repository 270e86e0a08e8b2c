/* The descriptors of one loop: their handlers, what the kernel knows of them, and which fired. */
#ifndef AE_FILES_H
#define AE_FILES_H

#include "backend.h"

typedef struct aeFile aeFile;

typedef struct {
    aeBackend *backend;

    aeFile *table;   /* indexed by descriptor */
    int capacity;    /* entries allocated */
    int initialized; /* entries written so far; the rest cost no resident memory */
    int registered;  /* entries whose mask is not empty */

    /* The queue of descriptors for which the kernel may not be watching what the caller wants. */
    int unsyncedHead;
    int unsyncedTail;

    /* This turn's events: one batch that is ready without the kernel's word, and one from it. */
    aeFired fired[2 * AE_BATCH];
    int firedCount;
    int firedNext;
} aeFiles;

/* `files` must be zeroed. Returns AE_OK, or AE_ERR with errno set and nothing to release. */
int aeFilesInit(aeFiles *files, int capacity);
void aeFilesRelease(aeFiles *files);

/* These five carry out the public functions of like name. */
int aeFilesResize(aeFiles *files, int capacity);
int aeFilesAdd(aeFiles *files, int fd, int mask, aeFileProc *proc, void *data);
void aeFilesRemove(aeFiles *files, int fd, int mask);
int aeFilesMask(const aeFiles *files, int fd);
void *aeFilesData(const aeFiles *files, int fd);

/* Brings the kernel up to date and collects events, waiting as aeBackendPoll does. Returns AE_ERR
 * with errno set only for a failure that will not pass. */
int aeFilesPoll(aeFiles *files, int timeoutMs);
/* Runs the handlers of the collected events and returns the number of descriptors handled. */
int aeFilesDispatch(aeFiles *files, aeEventLoop *loop);

#endif
