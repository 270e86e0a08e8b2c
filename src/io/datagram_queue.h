/* Copies of datagrams that wait for a socket. It starts out zeroed. */
#ifndef IO_DATAGRAM_QUEUE_H
#define IO_DATAGRAM_QUEUE_H

#include "io/datagram.h"

struct datagram_queue {
    struct datagram *first;
    struct datagram *last;
    size_t bytes; /* of memory */
};

/* Appends what fits, both here and under the limit on *shared_bytes, which several queues count
 * into. Returns how many were dropped. */
size_t datagram_queue_add(struct datagram_queue *queue, const struct datagram *list,
                          size_t *shared_bytes);

/* Frees those before `rest`, or all if it is NULL. Returns how many. */
size_t datagram_queue_trim(struct datagram_queue *queue, const struct datagram *rest,
                           size_t *shared_bytes);

#endif
