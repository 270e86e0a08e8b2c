/* Takes up changed files. A thread asks for their status by path, which sees through swapped
 * symlinks and works on any file system; no event loop ever waits for a disk. The thread is
 * detached, so that a file system that hangs doesn't hold up the exit. */
#include "layer/tls/store.h"

#include <errno.h>
#include <limits.h>

#include "report/log.h"
#include "util/fd.h"
#include "util/thread.h"

/* Rounds get rarer as files get more, which keeps their cost near a hundredth of a core. */
#define PERIOD_MIN SECOND
#define PERIOD_MAX (3500 * MILLISECOND)
#define PERIOD_PER_CREDENTIAL (MILLISECOND / 2)

/* A file must stay the same for this long, or it may still be being written. */
#define SETTLING_TIME (200 * MILLISECOND)

struct watcher {
    struct tls_store *store;
    struct credential *watched;
    usec count;
};

static void sleep_for(usec duration)
{
    nanosleep(&(struct timespec){duration / SECOND, duration % SECOND * 1000}, NULL);
}

/* False once the watch has ended. */
static bool take_arrivals(struct watcher *watcher)
{
    struct tls_store *store = watcher->store;

    pthread_mutex_lock(&store->lock);
    const bool goes_on = store->log != NULL;
    while (store->arrivals != NULL) {
        struct credential *credential = store->arrivals;

        store->arrivals = credential->next_watched;
        credential->next_watched = watcher->watched;
        watcher->watched = credential;
        watcher->count++;
    }
    pthread_mutex_unlock(&store->lock);
    return goes_on;
}

/* Lets go of those that have no more than this many references. */
static void drop(struct watcher *watcher, unsigned references)
{
    for (struct credential **link = &watcher->watched; *link != NULL;) {
        struct credential *credential = *link;

        if (atomic_load(&credential->references) > references) {
            link = &credential->next_watched;
            continue;
        }
        *link = credential->next_watched;
        watcher->count--;
        credential_release(credential);
    }
}

static bool is_worth_loading(const struct credential *credential)
{
    return credential->seen_stamp != credential->loaded_stamp &&
           (credential->seen_stamp != credential->refused_stamp || credential->lacked_resources);
}

/* True if there is anything to load. */
static bool look_for_changes(const struct watcher *watcher)
{
    bool has_found = false;

    for (struct credential *each = watcher->watched; each != NULL; each = each->next_watched) {
        each->seen_stamp = credential_stamp(each, watcher->store);
        has_found |= is_worth_loading(each);
    }
    return has_found;
}

static void report(struct tls_store *store, const char *path, const struct fault *refusal)
{
    pthread_mutex_lock(&store->lock);
    if (store->log != NULL && refusal != NULL)
        log_notice(store->log, "error", "still using %s as it was: %s", path, refusal->text);
    else if (store->log != NULL && !store->log->options.quiet)
        log_notice(store->log, "renewed", "now using the new %s", path);
    pthread_mutex_unlock(&store->lock);
}

static void renew(struct tls_store *store, struct credential *credential)
{
    const uint64_t stamp = credential->seen_stamp;
    struct fault fault = {0};

    if (credential_stamp(credential, store) != stamp)
        return;
    struct material *material =
        credential->load(&(struct loading){store, credential, false, &fault});
    ERR_clear_error();
    if (credential_stamp(credential, store) != stamp) {
        material_release(material);
        return;
    }
    if (material != NULL) {
        credential_replace(credential, material);
        credential->loaded_stamp = stamp;
    }
    if (material != NULL || stamp != credential->refused_stamp)
        report(store, credential->path, material != NULL ? NULL : &fault);
    credential->refused_stamp = stamp;
    credential->lacked_resources = fd_is_shortage(fault.error);
}

static void *watch(void *store)
{
    struct watcher watcher = {.store = store};

    for (;;) {
        sleep_for(usec_clamp(watcher.count * PERIOD_PER_CREDENTIAL, PERIOD_MIN, PERIOD_MAX));
        if (!take_arrivals(&watcher))
            break;
        drop(&watcher, 1);
        if (!look_for_changes(&watcher))
            continue;
        sleep_for(SETTLING_TIME);
        for (struct credential *each = watcher.watched; each != NULL; each = each->next_watched) {
            if (is_worth_loading(each))
                renew(store, each);
        }
    }
    drop(&watcher, UINT_MAX);
    store_release(store);
    return NULL;
}

/* With the lock held. A process that names no files gets no thread. */
static bool start_if_needed(struct tls_store *store, struct fault *fault)
{
    if (store->has_watcher || store->log == NULL || store->arrivals == NULL)
        return true;
    atomic_fetch_add(&store->references, 1);
    store->has_watcher = thread_start(NULL, watch, store);
    if (store->has_watcher)
        return true;
    atomic_fetch_sub(&store->references, 1);
    return FAIL_ERRNO(fault, STATUS_REFUSED, errno, "can't start a thread to watch certificates");
}

bool watch_add(struct tls_store *store, struct credential *credential, struct fault *fault)
{
    atomic_fetch_add(&credential->references, 1);
    pthread_mutex_lock(&store->lock);
    credential->next_watched = store->arrivals;
    store->arrivals = credential;
    const bool is_watched = start_if_needed(store, fault);
    pthread_mutex_unlock(&store->lock);
    return is_watched;
}

bool tls_store_watch(struct tls_store *store, struct log *log, struct fault *fault)
{
    store->passphrases.ask = NULL;
    pthread_mutex_lock(&store->lock);
    store->log = log;
    const bool is_watched = start_if_needed(store, fault);
    pthread_mutex_unlock(&store->lock);
    return is_watched;
}
