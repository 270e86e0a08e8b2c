#include "io/datagram_queue.h"

#include <stdlib.h>
#include <string.h>

enum { OWN_LIMIT = 1024 * 1024, SHARED_LIMIT = 32 * 1024 * 1024 };

struct copy {
    struct datagram datagram;
    char data[];
};

static bool add_one(struct datagram_queue *queue, const struct datagram *datagram,
                    size_t *shared_bytes)
{
    const size_t size = sizeof(struct copy) + datagram->size;
    const bool fits = queue->bytes + size <= OWN_LIMIT && *shared_bytes + size <= SHARED_LIMIT;
    struct copy *copy = fits ? malloc(size) : NULL;

    if (copy == NULL)
        return false;
    memcpy(copy->data, datagram->data, datagram->size);
    copy->datagram = (struct datagram){.data = copy->data, .size = datagram->size};
    *(queue->first != NULL ? &queue->last->next : &queue->first) = &copy->datagram;
    queue->last = &copy->datagram;
    queue->bytes += size;
    *shared_bytes += size;
    return true;
}

size_t datagram_queue_add(struct datagram_queue *queue, const struct datagram *list,
                          size_t *shared_bytes)
{
    size_t dropped = 0;

    for (; list != NULL; list = list->next)
        dropped += !add_one(queue, list, shared_bytes);
    return dropped;
}

size_t datagram_queue_trim(struct datagram_queue *queue, const struct datagram *rest,
                           size_t *shared_bytes)
{
    size_t count = 0;

    for (; queue->first != rest; count++) {
        struct datagram *datagram = queue->first;
        const size_t size = sizeof(struct copy) + datagram->size;

        queue->first = datagram->next;
        queue->bytes -= size;
        *shared_bytes -= size;
        free(datagram);
    }
    return count;
}
