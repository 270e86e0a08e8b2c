/* Copies of datagrams that wait for a socket. It starts out zeroed. */
#ifndef IO_BACKLOG_H
#define IO_BACKLOG_H

#include "io/datagram.h"

struct backlog {
    struct datagram *first;
    struct datagram *last;
    size_t bytes; /* of memory */
};

/* Appends what fits, both here and under the limit on *shared_bytes, which several backlogs count
 * into. Returns how many were dropped. */
size_t backlog_add(struct backlog *backlog, const struct datagram *list, size_t *shared_bytes);

/* Frees those before `rest`, or all if it is NULL. Returns how many. */
size_t backlog_trim(struct backlog *backlog, const struct datagram *rest, size_t *shared_bytes);

#endif
