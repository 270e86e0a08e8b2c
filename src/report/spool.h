/* Output that never makes a loop wait: what the descriptor does not take at once is queued, and a
 * thread writes it when there is room. Each record goes out in one write where it can, so a pipe
 * never mixes short ones with those of other processes. Any thread may call in. */
#ifndef REPORT_SPOOL_H
#define REPORT_SPOOL_H

#include <pthread.h>
#include <stdatomic.h>

#include "util/list.h"
#include "util/stdio_fd.h"
#include "util/text.h"

enum {
    SPOOL_LOW_WATER = 256 * 1024,
    SPOOL_HIGH_WATER = 4 * 1024 * 1024,
};

struct spool {
    struct stdio_fd out;
    /* In bytes since the start: what was added, and what of that is written or given up. */
    _Atomic uint64_t added;
    _Atomic uint64_t done;
    atomic_int error;     /* the first failure of a write, which ends all output */
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_work;
    struct list records;
    uint64_t whole; /* the bytes of the records that were written whole */
    pthread_t writer;
    bool has_writer;
    bool is_closing;
};

/* Borrows the descriptor, which must not block. */
void spool_init(struct spool *spool, struct stdio_fd out);

/* False, with none of it written, if that would leave more than `limit` bytes queued or memory is
 * short. The rest of a record that the descriptor took in part is always queued. */
bool spool_add(struct spool *spool, struct bytes record, size_t limit);

/* Whether a source may add more, whose last record ended when `added` was `mark`. Past the low
 * water mark each waits for its own records, so a flood can't starve a quiet source. */
bool spool_has_room(struct spool *spool, uint64_t mark);

/* Waits up to `patience` for the descriptor, and writes what it takes. False if that is nothing. */
bool spool_advance(struct spool *spool, usec patience);

/* Drops what is still queued. */
void spool_destroy(struct spool *spool);

static inline uint64_t spool_backlog(const struct spool *spool)
{
    const uint64_t done = spool->done;

    return spool->added - done;
}

#endif
