#include "util/heap.h"

#include <stdlib.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

void heap_give_back(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

/* A compiler may drop an allocation that is never used, unless its result is volatile. */
bool heap_has_room(size_t size)
{
    void *volatile block = malloc(size);
    const bool has_room = block != NULL;

    free(block);
    return has_room;
}
