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

/* In pieces, since what is free may lie between blocks that are in use. */
bool heap_has_room(size_t size)
{
    enum { PIECE = 32 * 1024 };
    struct piece {
        struct piece *volatile next; /* or a compiler may drop the allocations */
    } *pieces = NULL;
    size_t found = 0;

    for (struct piece *piece; found < size && (piece = malloc(PIECE)) != NULL; found += PIECE) {
        piece->next = pieces;
        pieces = piece;
    }
    while (pieces != NULL) {
        struct piece *next = pieces->next;

        free(pieces);
        pieces = next;
    }
    return found >= size;
}
