#include "report/spool.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "util/fd.h"
#include "util/thread.h"

/* How soon a writer that waits for room notices that it is to end. */
enum { WRITER_POLL_MS = 100 };

struct record {
    struct list node;
    size_t size;
    size_t written;
    char data[];
};

/* Returns how much of the record is dealt with now. After an error, that is all of it. */
static size_t write_record(struct spool *spool, struct bytes record, size_t written)
{
    while (written < record.size && spool->error == 0) {
        const ssize_t result =
            stdio_fd_write(&spool->out, record.data + written, record.size - written);

        if (result >= 0)
            written += (size_t)result;
        else if (fd_would_block(errno))
            return written;
        else
            spool->error = errno;
    }
    spool->whole += spool->error == 0 ? record.size : 0;
    return record.size;
}

/* False if the descriptor is full, or nothing is queued. */
static bool write_first(struct spool *spool)
{
    if (list_is_empty(&spool->records))
        return false;
    struct record *first = CONTAINER_OF(spool->records.next, struct record, node);
    const size_t written =
        write_record(spool, (struct bytes){first->data, first->size}, first->written);

    spool->done += written - first->written;
    first->written = written;
    if (written < first->size)
        return false;
    spool->records.next = first->node.next;
    spool->records.next->prev = &spool->records;
    free(first);
    return true;
}

/* The lock is held for one record at a time, so that no loop waits for a long queue to go out. */
static void write_queued(struct spool *spool)
{
    for (bool goes_on = true; goes_on;) {
        pthread_mutex_lock(&spool->lock);
        goes_on = write_first(spool);
        pthread_mutex_unlock(&spool->lock);
    }
}

bool spool_advance(struct spool *spool, usec patience)
{
    const uint64_t before = spool->done;

    fd_poll(spool->out.fd, POLLOUT, (int)(patience / MILLISECOND));
    write_queued(spool);
    return spool->done != before;
}

static bool await_work(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    while (list_is_empty(&spool->records) && !spool->is_closing)
        pthread_cond_wait(&spool->has_work, &spool->lock);
    const bool has_work = !spool->is_closing;
    pthread_mutex_unlock(&spool->lock);
    return has_work;
}

static void *run_writer(void *data)
{
    while (await_work(data))
        spool_advance(data, WRITER_POLL_MS * MILLISECOND);
    return NULL;
}

static bool enqueue(struct spool *spool, struct bytes bytes, size_t written)
{
    struct record *record = malloc(sizeof *record + bytes.size);

    if (record == NULL)
        return false;
    *record = (struct record){.size = bytes.size, .written = written};
    memcpy(record->data, bytes.data, bytes.size);
    list_append(&spool->records, &record->node);
    if (!spool->has_writer)
        spool->has_writer = thread_start(&spool->writer, run_writer, spool);
    pthread_cond_signal(&spool->has_work);
    return true;
}

static bool add_locked(struct spool *spool, struct bytes record, size_t limit)
{
    write_first(spool);
    const size_t written = list_is_empty(&spool->records) ? write_record(spool, record, 0) : 0;

    if (written == 0 && spool_backlog(spool) + record.size > limit)
        return false;
    if (written < record.size && !enqueue(spool, record, written)) {
        /* Nothing that followed half a record would make sense. */
        if (written > 0)
            spool->error = ENOMEM;
        return false;
    }
    spool->added += record.size;
    spool->done += written;
    return true;
}

bool spool_add(struct spool *spool, struct bytes record, size_t limit)
{
    pthread_mutex_lock(&spool->lock);
    const bool is_added = add_locked(spool, record, limit);
    pthread_mutex_unlock(&spool->lock);
    return is_added;
}

bool spool_has_room(struct spool *spool, uint64_t mark)
{
    if (spool_backlog(spool) < SPOOL_LOW_WATER)
        return true;
    /* Where no thread could be started, those who wait do the writing. */
    pthread_mutex_lock(&spool->lock);
    while (!spool->has_writer && write_first(spool))
        continue;
    pthread_mutex_unlock(&spool->lock);
    return spool->done >= mark && spool_backlog(spool) < SPOOL_HIGH_WATER;
}

void spool_init(struct spool *spool, struct stdio_fd out)
{
    *spool = (struct spool){.out = out};
    pthread_mutex_init(&spool->lock, NULL);
    pthread_cond_init(&spool->has_work, NULL);
    list_init(&spool->records);
}

void spool_destroy(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    spool->is_closing = true;
    pthread_cond_signal(&spool->has_work);
    pthread_mutex_unlock(&spool->lock);
    if (spool->has_writer)
        pthread_join(spool->writer, NULL);
    LIST_EACH (node, &spool->records)
        free(CONTAINER_OF(node, struct record, node));
    pthread_cond_destroy(&spool->has_work);
    pthread_mutex_destroy(&spool->lock);
}
