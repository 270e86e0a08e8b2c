/* ae: a level-triggered event loop for descriptors and timers. The reference is ae(3).
 *
 * A loop belongs to one thread at a time, and loops share nothing. Every function but
 * aeDeleteEventLoop may be called from a callback. */
#ifndef AE_H
#define AE_H

#ifdef __cplusplus
extern "C" {
#endif

#define AE_OK 0
#define AE_ERR (-1)

/* What a timer's handler returns to end the timer. */
#define AE_NOMORE (-1)

/* No timer has this id, so a variable can hold it while there is no timer. */
#define AE_DELETED_EVENT_ID (-1)

/* Marks a handler's parameter as unused. */
#define AE_NOTUSED(parameter) ((void)(parameter))

/* Masks of file events. */
#define AE_NONE 0
#define AE_READABLE 1
#define AE_WRITABLE 2
#define AE_BARRIER 4 /* run the write handler before the read handler */

/* Flags of aeProcessEvents. */
#define AE_FILE_EVENTS 1
#define AE_TIME_EVENTS 2
#define AE_ALL_EVENTS (AE_FILE_EVENTS | AE_TIME_EVENTS)
#define AE_DONT_WAIT 4
#define AE_CALL_BEFORE_SLEEP 8
#define AE_CALL_AFTER_SLEEP 16

typedef struct aeEventLoop aeEventLoop;

/* `mask` holds every registered direction that is ready; an error or hang-up counts as both. */
typedef void aeFileProc(aeEventLoop *loop, int fd, void *data, int mask);
/* Returns the milliseconds until its next run, or AE_NOMORE. */
typedef int aeTimeProc(aeEventLoop *loop, long long id, void *data);
typedef void aeEventFinalizerProc(aeEventLoop *loop, void *data);
typedef void aeBeforeSleepProc(aeEventLoop *loop);

/* `setSize` is only the first size of the descriptor table, which grows on demand.
 * Returns NULL with errno set on failure. */
aeEventLoop *aeCreateEventLoop(int setSize);
/* Runs the finalizers of all remaining timers and closes no descriptor of the caller's.
 * Accepts NULL. */
void aeDeleteEventLoop(aeEventLoop *loop);

/* Runs turns, with both hooks, until aeStop is called or aeProcessEvents fails. */
void aeMain(aeEventLoop *loop);
/* Makes aeMain return at the end of this turn. Has no effect outside aeMain. */
void aeStop(aeEventLoop *loop);
/* One turn: before-sleep hook, poll, after-sleep hook, file events, time events. Returns the
 * number of descriptors and timers handled; a signal only cuts the wait short. Returns AE_ERR with
 * errno set if the loop can never poll again, as when its own descriptor was closed. */
int aeProcessEvents(aeEventLoop *loop, int flags);

/* Adds `mask` to the registration of `fd`. `proc` handles the directions in `mask`, and `data`
 * replaces the descriptor's one pointer. On AE_ERR, errno is set and nothing has changed. */
int aeCreateFileEvent(aeEventLoop *loop, int fd, int mask, aeFileProc *proc, void *data);
/* Takes `mask` out of the registration; AE_WRITABLE takes AE_BARRIER with it. Delete both
 * directions before closing `fd`. To swap directions cheaply, add the new one first. Keeps errno.
 */
void aeDeleteFileEvent(aeEventLoop *loop, int fd, int mask);
int aeGetFileEvents(aeEventLoop *loop, int fd);
void *aeGetFileClientData(aeEventLoop *loop, int fd);

/* Returns the timer's id, which is never negative and never reused, or AE_ERR with errno set.
 * `finalizer` may be NULL. */
long long aeCreateTimeEvent(aeEventLoop *loop, long long milliseconds, aeTimeProc *proc, void *data,
                            aeEventFinalizerProc *finalizer);
/* The handler will not be called again. The finalizer runs later, from the loop, never from this
 * call. Returns AE_ERR, and keeps errno, if there is no such timer. */
int aeDeleteTimeEvent(aeEventLoop *loop, long long id);

void aeSetBeforeSleepProc(aeEventLoop *loop, aeBeforeSleepProc *proc);
void aeSetAfterSleepProc(aeEventLoop *loop, aeBeforeSleepProc *proc);
/* While `dontWait` is non-zero, every turn behaves as with AE_DONT_WAIT. */
void aeSetDontWait(aeEventLoop *loop, int dontWait);

int aeGetSetSize(aeEventLoop *loop);
/* Fails with EBUSY if a registered descriptor would not fit. */
int aeResizeSetSize(aeEventLoop *loop, int setSize);

/* Waits for one descriptor without a loop, for ever if `milliseconds` is negative. Returns the
 * ready directions, AE_NONE on timeout, or AE_ERR with errno set. */
int aeWait(int fd, int mask, long long milliseconds);

/* "epoll", "evport", "kqueue" or "select". */
const char *aeGetApiName(void);

#ifdef __cplusplus
}
#endif

#endif
