#include "io/pool.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "io/pipe_budget.h"
#include "io/splice.h"
#include "util/fd.h"
#include "util/heap.h"
#include "util/list.h"

#define TRIM_INTERVAL SECOND

enum { SPARE_BUFFERS_MAX = 32 };

/* Buffers leave the last of the memory to malloc, which TLS needs for each record, and new clients
 * leave more. The margin lasts for the clients that come between two tests of it. */
enum {
    MARGIN_OF_BUFFERS = 1024 * 1024,
    MARGIN_OF_CLIENTS = 4 * 1024 * 1024,
    CLIENTS_PER_TEST = 32
};

static void *map(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);

    return memory != MAP_FAILED ? memory : NULL;
}

static bool has_margin(size_t size)
{
    void *memory = map(size);

    return memory != NULL ? munmap(memory, size) == 0 : heap_has_room(size);
}

static void close_pipe(struct pool *pool, struct kernel_pipe *pipe)
{
    fd_close(&pipe->ends[0]);
    fd_close(&pipe->ends[1]);
    free(pipe);
    pool->pipe_count--;
    pipe_budget_return();
}

static void free_spares(struct pool *pool)
{
    while (pool->spare_buffers != NULL)
        munmap(pool_take_buffer(pool), sizeof(struct buffer));
    while (pool->spare_pipes != NULL)
        close_pipe(pool, pool_take_pipe(pool));
}

static void on_trim(struct timer *timer)
{
    struct pool *pool = CONTAINER_OF(timer, struct pool, trim);

    if (pool->used) {
        timer_start(&pool->trim, TRIM_INTERVAL);
    } else {
        free_spares(pool);
        heap_give_back();
    }
    pool->used = false;
    pool->pipes_refused = false;
}

static void note_use(struct pool *pool)
{
    pool->used = true;
    if (!timer_is_running(&pool->trim))
        timer_start(&pool->trim, TRIM_INTERVAL);
}

void pool_init(struct pool *pool, struct timers *timers, unsigned pipe_limit)
{
    *pool = (struct pool){.pipe_limit = pipe_limit};
    timer_init(&pool->trim, timers, on_trim);
}

void pool_destroy(struct pool *pool)
{
    timer_stop(&pool->trim);
    free_spares(pool);
    while (pool->reserve_count > 0)
        munmap(pool->reserve[--pool->reserve_count], sizeof(struct buffer));
}

/* Buffers are mapped, not allocated, so that a burst of slow readers leaves no holes in the heap.
 */
struct buffer *pool_take_buffer(struct pool *pool)
{
    struct buffer *buffer = pool->spare_buffers;

    if (buffer == NULL) {
        buffer = has_margin(MARGIN_OF_BUFFERS) ? map(sizeof *buffer) : NULL;
        if (buffer == NULL)
            pool->clients_until_test = 0;
        return buffer;
    }
    pool->spare_buffers = buffer->next_spare;
    pool->spare_buffer_count--;
    buffer->start = 0;
    buffer->end = 0;
    return buffer;
}

struct buffer *pool_take_reserve(struct pool *pool)
{
    if (pool->reserve_count == 0)
        return NULL;
    struct buffer *buffer = pool->reserve[--pool->reserve_count];
    buffer->start = 0;
    buffer->end = 0;
    return buffer;
}

bool pool_admits_client(struct pool *pool)
{
    if (pool->clients_until_test == 0 && !has_margin(MARGIN_OF_CLIENTS)) {
        free_spares(pool);
        if (!has_margin(MARGIN_OF_CLIENTS))
            return false;
    }
    if (pool->clients_until_test == 0)
        pool->clients_until_test = CLIENTS_PER_TEST;
    pool->clients_until_test--;
    return true;
}

void pool_fill_reserve(struct pool *pool)
{
    while (pool->reserve_size < POOL_RESERVE &&
           (pool->reserve[pool->reserve_count] = map(sizeof(struct buffer))) != NULL) {
        pool->reserve_count++;
        pool->reserve_size++;
    }
}

void pool_return_buffer(struct pool *pool, struct buffer **buffer)
{
    if (*buffer == NULL)
        return;
    if (pool->reserve_count < pool->reserve_size) {
        pool->reserve[pool->reserve_count++] = *buffer;
    } else if (pool->spare_buffer_count < SPARE_BUFFERS_MAX) {
        (*buffer)->next_spare = pool->spare_buffers;
        pool->spare_buffers = *buffer;
        pool->spare_buffer_count++;
    } else {
        munmap(*buffer, sizeof **buffer);
    }
    *buffer = NULL;
    note_use(pool);
}

/* A pipe that can't be made large is slower than copying. */
static struct kernel_pipe *open_pipe(struct pool *pool)
{
    if (!pipe_budget_take(false))
        return NULL;
    struct kernel_pipe *pipe = malloc(sizeof *pipe);
    if (pipe == NULL) {
        pipe_budget_return();
        return NULL;
    }
    *pipe = (struct kernel_pipe){.ends = {-1, -1}};
    pool->pipe_count++;
    if (fd_pipe(pipe->ends) && splice_enlarge_pipe(pipe->ends[1]))
        return pipe;
    close_pipe(pool, pipe);
    pool->pipes_refused = true;
    return NULL;
}

struct kernel_pipe *pool_take_pipe(struct pool *pool)
{
    struct kernel_pipe *pipe = pool->spare_pipes;

    if (pipe != NULL)
        pool->spare_pipes = pipe->next_spare;
    else if (pool->pipe_count < pool->pipe_limit && !pool->pipes_refused)
        pipe = open_pipe(pool);
    return pipe;
}

void pool_return_pipe(struct pool *pool, struct kernel_pipe **pipe)
{
    if (*pipe == NULL)
        return;
    /* Bytes left in a pipe would reach its next borrower's peer. */
    if ((*pipe)->held > 0) {
        close_pipe(pool, *pipe);
    } else {
        (*pipe)->next_spare = pool->spare_pipes;
        pool->spare_pipes = *pipe;
    }
    *pipe = NULL;
    note_use(pool);
}
