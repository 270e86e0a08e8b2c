/* Waiting for one descriptor without a loop. */
#include "ae.h"
#include "convert.h"

#include <errno.h>
#include <limits.h>

int aeWait(int fd, int mask, long long milliseconds)
{
    if (fd < 0) {
        errno = EBADF;
        return AE_ERR;
    }
    struct pollfd request = {.fd = fd, .events = aeMaskToPoll(mask)};
    int ready = 0;
    for (; ready == 0 && milliseconds > INT_MAX; milliseconds -= INT_MAX)
        ready = poll(&request, 1, INT_MAX);
    if (ready == 0)
        ready = poll(&request, 1, milliseconds < 0 ? -1 : (int)milliseconds);
    if (ready < 0)
        return AE_ERR;
    if (request.revents & POLLNVAL) {
        errno = EBADF;
        return AE_ERR;
    }
    return aeMaskFromPoll(request.revents) & mask;
}
