#include "layer/raw.h"

#include <string.h>

#include "util/terminal.h"

enum { ESCAPE_KEY = 0x1d };

struct raw {
    struct stream stream;
    bool has_ended;
};

/* The terminal is restored at once, so that Ctrl-C works should the rest not be deliverable. */
static struct io_result raw_read(struct stream *stream, char *data, size_t size)
{
    struct raw *raw = CONTAINER_OF(stream, struct raw, stream);

    if (raw->has_ended)
        return io_state(IO_EOF);
    const struct io_result result = stream_read(stream->inner, data, size);
    const char *key = result.state == IO_DONE ? memchr(data, ESCAPE_KEY, result.bytes) : NULL;
    if (key == NULL)
        return result;
    raw->has_ended = true;
    terminal_restore();
    if (key == data)
        return io_state(IO_EOF);
    return (struct io_result){.state = IO_DONE, .more = true, .bytes = (size_t)(key - data)};
}

static void raw_close(struct stream *stream, bool abort)
{
    terminal_restore();
}

bool raw_wrap(struct stream **stream)
{
    static const struct stream_ops ops = {.read = raw_read, .close = raw_close};

    return stream_wrap(stream, sizeof(struct raw), &ops) != NULL && terminal_enter_raw();
}
