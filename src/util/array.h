/* Arrays that grow one item at a time, and keep no capacity. */
#ifndef UTIL_ARRAY_H
#define UTIL_ARRAY_H

#include <stdlib.h>

/* Returns the array with room for one more than `count` items. NULL, with the array intact, when
 * memory is short. The room doubles whenever the count reaches a power of two. */
static inline void *array_make_room(void *items, size_t count, size_t item_size)
{
    if ((count & (count - 1)) != 0)
        return items;
    return realloc(items, (count > 0 ? 2 * count : 1) * item_size);
}

#endif
