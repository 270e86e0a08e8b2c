#include "util/shuffle.h"

#include <stdlib.h>
#include <unistd.h>

#include "util/clock.h"

uint16_t *shuffle_new(size_t count)
{
    const usec now = clock_now();
    unsigned short state[] = {(unsigned short)now, (unsigned short)(now >> 16),
                              (unsigned short)getpid()};
    uint16_t *order = calloc(count, sizeof *order);

    for (size_t i = 0; order != NULL && i < count; i++) {
        const size_t place = (size_t)nrand48(state) % (i + 1);

        order[i] = order[place];
        order[place] = (uint16_t)i;
    }
    return order;
}
