#include "files.h"

#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

#define NO_FD (-1)

struct aeFile {
    aeFileProc *onReadable;
    aeFileProc *onWritable;
    void *data;
    int nextUnsynced;
    uint8_t mask;    /* what the caller wants, with AE_BARRIER */
    uint8_t watched; /* the directions that the kernel watches */
    uint8_t pending; /* the directions that fired in this turn */
    bool queued : 1;
    bool alwaysReady : 1;
};

_Static_assert(sizeof(aeFile) <= 32, "a descriptor must stay cheap");

/* Handlers can move the table, so the result must not be kept across a call to one. */
static aeFile *findFile(const aeFiles *files, int fd)
{
    return fd >= 0 && fd < files->initialized ? &files->table[fd] : NULL;
}

static inline void queueUnsynced(aeFiles *files, int fd)
{
    aeFile *file = &files->table[fd];
    if (file->queued || (file->mask & AE_DIRECTIONS) == file->watched)
        return;
    file->queued = true;
    file->nextUnsynced = NO_FD;
    if (files->unsyncedHead == NO_FD)
        files->unsyncedHead = fd;
    else
        files->table[files->unsyncedTail].nextUnsynced = fd;
    files->unsyncedTail = fd;
}

/* Empties the queue and visits what was in it; `visit` may queue its descriptor again. */
static void drainUnsynced(aeFiles *files, void (*visit)(aeFiles *, int))
{
    int fd = files->unsyncedHead;
    files->unsyncedHead = NO_FD;
    while (fd != NO_FD) {
        int next = files->table[fd].nextUnsynced;
        files->table[fd].queued = false;
        visit(files, fd);
        fd = next;
    }
}

static int fail(int error)
{
    errno = error;
    return AE_ERR;
}

int aeFilesResize(aeFiles *files, int capacity)
{
    if (capacity < 0)
        return fail(EINVAL);
    for (int fd = capacity; fd < files->initialized; fd++) {
        if (files->table[fd].mask != AE_NONE)
            return fail(EBUSY);
    }
    if (capacity < files->initialized) {
        /* Deleted descriptors linger in the queue, which must not lead past the new end. */
        drainUnsynced(files, queueUnsynced);
        files->initialized = capacity;
    }

    size_t entries = capacity > 0 ? (size_t)capacity : 1;
    if (entries > SIZE_MAX / sizeof(aeFile))
        return fail(ENOMEM);
    aeFile *table = realloc(files->table, entries * sizeof(aeFile));
    if (!table)
        return AE_ERR;
    files->table = table;
    files->capacity = capacity;
    return AE_OK;
}

static int makeRoomFor(aeFiles *files, int fd)
{
    if (fd >= files->capacity) {
        int doubled = files->capacity <= INT_MAX / 2 ? files->capacity * 2 : INT_MAX;
        if (aeFilesResize(files, fd < doubled ? doubled : fd + 1) == AE_ERR)
            return AE_ERR;
    }
    while (files->initialized <= fd)
        files->table[files->initialized++] = (aeFile){0};
    return AE_OK;
}

int aeFilesInit(aeFiles *files, int capacity)
{
    files->unsyncedHead = NO_FD;
    if (aeFilesResize(files, capacity) == AE_ERR)
        return AE_ERR;
    files->backend = aeBackendCreate();
    if (!files->backend) {
        free(files->table);
        return AE_ERR;
    }
    return AE_OK;
}

void aeFilesRelease(aeFiles *files)
{
    aeBackendDelete(files->backend);
    free(files->table);
}

/* Keeps errno, because callers are often on their way out with an error of their own. */
static void unwatch(aeFiles *files, int fd, int watched)
{
    if (watched == AE_NONE)
        return;
    int error = errno;
    aeBackendWatch(files->backend, fd, watched, AE_NONE);
    errno = error;
}

/* Asks the kernel first, so that a number that is no descriptor can't inflate the table. */
static int registerFile(aeFiles *files, int fd, int directions)
{
    aeWatchResult result = aeBackendWatch(files->backend, fd, AE_NONE, directions);
    if (result == AE_WATCH_FAILED)
        return AE_ERR;
    int watched = result == AE_WATCH_DONE ? directions : AE_NONE;
    if (makeRoomFor(files, fd) == AE_ERR) {
        unwatch(files, fd, watched);
        return AE_ERR;
    }
    files->table[fd].watched = watched & AE_DIRECTIONS;
    files->table[fd].alwaysReady = result == AE_WATCH_ALWAYS_READY;
    files->registered++;
    return AE_OK;
}

/* Tells the kernel at once, as the caller may close `fd` next. Clearing `pending` keeps an event
 * of this turn from reaching the number's next owner. */
static void unregisterFile(aeFiles *files, int fd)
{
    aeFile *file = &files->table[fd];
    unwatch(files, fd, file->watched);
    *file = (aeFile){.nextUnsynced = file->nextUnsynced, .queued = file->queued};
    files->registered--;
}

int aeFilesAdd(aeFiles *files, int fd, int mask, aeFileProc *proc, void *data)
{
    int directions = mask & AE_DIRECTIONS;
    if (fd < 0)
        return fail(EBADF);
    if (directions != AE_NONE && !proc)
        return fail(EINVAL);
    if (aeFilesMask(files, fd) == AE_NONE) {
        if (directions == AE_NONE)
            return AE_OK;
        if (registerFile(files, fd, directions) == AE_ERR)
            return AE_ERR;
    }

    aeFile *file = &files->table[fd];
    file->mask |= mask & (AE_DIRECTIONS | AE_BARRIER);
    if (mask & AE_READABLE)
        file->onReadable = proc;
    if (mask & AE_WRITABLE)
        file->onWritable = proc;
    file->data = data;
    queueUnsynced(files, fd);
    return AE_OK;
}

void aeFilesRemove(aeFiles *files, int fd, int mask)
{
    int before = aeFilesMask(files, fd);
    if (before == AE_NONE)
        return;
    int after = before & ~(mask & AE_WRITABLE ? mask | AE_BARRIER : mask);
    if (after & AE_DIRECTIONS) {
        files->table[fd].mask = after & (AE_DIRECTIONS | AE_BARRIER);
        queueUnsynced(files, fd);
    } else {
        unregisterFile(files, fd);
    }
}

int aeFilesMask(const aeFiles *files, int fd)
{
    const aeFile *file = findFile(files, fd);
    return file ? file->mask : AE_NONE;
}

void *aeFilesData(const aeFiles *files, int fd)
{
    const aeFile *file = findFile(files, fd);
    return file ? file->data : NULL;
}

/* A descriptor that the kernel does not watch as asked is reported ready instead. For a file that
 * is the truth; after a refused change it is the only way not to lose an event. */
static void syncOrFire(aeFiles *files, int fd)
{
    aeFile *file = &files->table[fd];
    uint8_t wanted = file->mask & AE_DIRECTIONS;
    if (wanted == file->watched)
        return;
    if (!file->alwaysReady &&
        aeBackendWatch(files->backend, fd, file->watched, wanted) == AE_WATCH_DONE)
        file->watched = wanted;
    else if (files->firedCount < AE_BATCH)
        files->fired[files->firedCount++] = (aeFired){.fd = fd, .mask = wanted};
    else
        queueUnsynced(files, fd);
}

/* Notes the events in the table, where a deletion can cancel them. Descriptors that remain
 * unsynced queue up behind those that found no room in this batch, so none starves. */
static void markPending(aeFiles *files, int firstFromKernel)
{
    bool oneShot = aeBackendIsOneShot();
    for (int i = 0; i < files->firedCount; i++) {
        aeFired event = files->fired[i];
        aeFile *file = findFile(files, event.fd);
        if (!file)
            continue;
        file->pending |= event.mask & file->mask & AE_DIRECTIONS;
        if (oneShot && i >= firstFromKernel)
            file->watched = AE_NONE;
        queueUnsynced(files, event.fd);
    }
}

static void clearPending(aeFiles *files, int fd)
{
    aeFile *file = findFile(files, fd);
    if (file)
        file->pending = AE_NONE;
}

/* Events are left over only when a callback starts a turn inside a turn. Dropping them is safe:
 * those that still hold fire again. */
static void dropFired(aeFiles *files)
{
    for (int i = 0; i < files->firedCount; i++)
        clearPending(files, files->fired[i].fd);
    files->firedCount = 0;
    files->firedNext = 0;
}

int aeFilesPoll(aeFiles *files, int timeoutMs)
{
    dropFired(files);
    drainUnsynced(files, syncOrFire);
    int ready = files->firedCount;
    int polled = aeBackendPoll(files->backend, ready > 0 ? 0 : timeoutMs, files->fired + ready);
    if (polled > 0)
        files->firedCount += polled;
    markPending(files, ready);
    return polled >= 0 || errno == EINTR || errno == EAGAIN || errno == ENOMEM ? AE_OK : AE_ERR;
}

/* Runs the handler of one direction, unless it is `alreadyRun`. Returns the handler that ran. */
static inline aeFileProc *runHandler(aeFiles *files, aeEventLoop *loop, int fd, int direction,
                                     aeFileProc *alreadyRun)
{
    const aeFile *file = findFile(files, fd);
    int ready = file ? file->pending & file->mask : AE_NONE;
    if (!(ready & direction))
        return NULL;
    aeFileProc *proc = direction == AE_READABLE ? file->onReadable : file->onWritable;
    if (proc == alreadyRun)
        return NULL;
    proc(loop, fd, file->data, ready);
    return proc;
}

int aeFilesDispatch(aeFiles *files, aeEventLoop *loop)
{
    int handled = 0;
    while (files->firedNext < files->firedCount) {
        int fd = files->fired[files->firedNext++].fd;
        int direction = aeFilesMask(files, fd) & AE_BARRIER ? AE_WRITABLE : AE_READABLE;
        aeFileProc *first = runHandler(files, loop, fd, direction, NULL);
        aeFileProc *second = runHandler(files, loop, fd, direction ^ AE_DIRECTIONS, first);
        clearPending(files, fd);
        if (first || second)
            handled++;
    }
    files->firedCount = 0;
    files->firedNext = 0;
    return handled;
}
