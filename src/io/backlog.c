#include "io/backlog.h"

#include <stdlib.h>
#include <string.h>

enum { OWN_LIMIT = 1024 * 1024, SHARED_LIMIT = 32 * 1024 * 1024 };

struct copy {
    struct datagram datagram;
    char data[];
};

static bool add_one(struct backlog *backlog, const struct datagram *datagram, size_t *shared_bytes)
{
    const size_t size = sizeof(struct copy) + datagram->size;
    const bool fits = backlog->bytes + size <= OWN_LIMIT && *shared_bytes + size <= SHARED_LIMIT;
    struct copy *copy = fits ? malloc(size) : NULL;

    if (copy == NULL)
        return false;
    memcpy(copy->data, datagram->data, datagram->size);
    copy->datagram = (struct datagram){.data = copy->data, .size = datagram->size};
    *(backlog->first != NULL ? &backlog->last->next : &backlog->first) = &copy->datagram;
    backlog->last = &copy->datagram;
    backlog->bytes += size;
    *shared_bytes += size;
    return true;
}

size_t backlog_add(struct backlog *backlog, const struct datagram *list, size_t *shared_bytes)
{
    size_t dropped = 0;

    for (; list != NULL; list = list->next)
        dropped += !add_one(backlog, list, shared_bytes);
    return dropped;
}

size_t backlog_trim(struct backlog *backlog, const struct datagram *rest, size_t *shared_bytes)
{
    size_t count = 0;

    for (; backlog->first != rest; count++) {
        struct datagram *datagram = backlog->first;
        const size_t size = sizeof(struct copy) + datagram->size;

        backlog->first = datagram->next;
        backlog->bytes -= size;
        *shared_bytes -= size;
        free(datagram);
    }
    return count;
}
