/* Counts the allocations of the pool and of ae's timers, and fails those that the test chooses.
 * Nothing else allocates while a bridge runs. The two are compiled in here, in place of their
 * copies in the libraries, which works with every linker, C library and sanitizer. */
#ifndef FAULTY_MEMORY_H
#define FAULTY_MEMORY_H

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>

static struct {
    long blocks;   /* that are not freed yet */
    int successes; /* before the next failure */
    int failures;  /* in a row, from then on */
} heap_state;

static inline bool allocation_fails(void)
{
    if (heap_state.failures == 0 || heap_state.successes-- > 0)
        return false;
    heap_state.failures--;
    errno = ENOMEM;
    return true;
}

static inline void *faulty_realloc(void *block, size_t size)
{
    if (allocation_fails())
        return NULL;
    heap_state.blocks += block == NULL;
    return realloc(block, size);
}

static inline void *faulty_calloc(size_t count, size_t size)
{
    if (allocation_fails())
        return NULL;
    heap_state.blocks++;
    return calloc(count, size);
}

static inline void counted_free(void *block)
{
    heap_state.blocks -= block != NULL;
    free(block);
}

static inline void *faulty_mmap(size_t size, int protection, int flags)
{
    if (allocation_fails())
        return MAP_FAILED;
    heap_state.blocks++;
    return mmap(NULL, size, protection, flags, -1, 0);
}

static inline int counted_munmap(void *block, size_t size)
{
    heap_state.blocks--;
    return munmap(block, size);
}

#define malloc(size) faulty_realloc(NULL, size)
#define realloc faulty_realloc
#define calloc faulty_calloc
#define free counted_free
#define mmap(address, size, protection, flags, fd, offset) faulty_mmap(size, protection, flags)
#define munmap counted_munmap

#include "ae/timers.c" /* NOLINT(bugprone-suspicious-include) */
#include "io/pool.c"   /* NOLINT(bugprone-suspicious-include) */

#undef malloc
#undef realloc
#undef calloc
#undef free
#undef mmap
#undef munmap

#endif
