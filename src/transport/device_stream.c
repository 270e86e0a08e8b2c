#include "transport/device_stream.h"

#include <errno.h>
#include <unistd.h>

/* A terminal gives 4 KiB at a time at most. After a read of this size it likely has more, and
 * gathering that saves a turn of the loop and a send for each piece. */
enum { FULL_READ = 2048, GATHERED_MAX = 64 * 1024 };

/* A device that was unplugged reads as if it had ended. */
struct io_result device_read(struct stream *stream, char *data, size_t size)
{
    ssize_t last = read(stream->fd, data, size);
    ssize_t total = last;

    size = size_min(size, GATHERED_MAX);
    while (last >= FULL_READ && (size_t)total < size) {
        last = read(stream->fd, data + total, size - (size_t)total);
        total += last > 0 ? last : 0;
    }
    return total == 0 ? stream_fail(stream, ENXIO) : stream_after_read(stream, total);
}

struct io_result device_write(struct stream *stream, const char *data, size_t size)
{
    return stream_after_write(stream, write(stream->fd, data, size));
}

struct io_result device_shutdown(struct stream *stream)
{
    stream->is_shut = true;
    return io_moved(0);
}

/* Which error comes depends on the driver, and on who noticed first. */
bool device_explain(const struct stream *stream, int error, struct fault *fault)
{
    if (error != ENXIO && error != EIO && error != ENODEV && error != EPIPE)
        return false;
    fault_record(fault, STATUS_BROKEN, 0, "the device is gone");
    return true;
}
