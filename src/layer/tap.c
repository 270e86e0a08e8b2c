#include "layer/tap.h"

#include "report/hexdump.h"

struct dump {
    struct stream stream;
    struct log *log;
    struct ip_name label;
    uint64_t offsets[2];
};

struct watcher {
    struct stream stream;
    struct tap_goal *goal;
    bool has_reported;
};

static struct io_result show(struct stream *stream, enum hexdump_direction direction,
                             const char *data, struct io_result result)
{
    struct dump *dump = CONTAINER_OF(stream, struct dump, stream);

    if (result.state == IO_DONE) {
        hexdump_write(dump->log, dump->label.text, direction, dump->offsets[direction],
                      (struct bytes){data, result.bytes});
        dump->offsets[direction] += result.bytes;
    }
    return result;
}

static struct io_result dump_read(struct stream *stream, char *data, size_t size)
{
    return show(stream, HEXDUMP_RECEIVED, data, stream_read(stream->inner, data, size));
}

static struct io_result dump_write(struct stream *stream, const char *data, size_t size)
{
    return show(stream, HEXDUMP_SENT, data, stream_write(stream->inner, data, size));
}

bool tap_wrap_hexdump(struct stream **stream, struct log *log, const union ip *client)
{
    static const struct stream_ops ops = {.read = dump_read, .write = dump_write};
    struct dump *dump = stream_wrap(stream, sizeof *dump, &ops);

    if (dump == NULL)
        return false;
    dump->log = log;
    if (client != NULL)
        dump->label = ip_host_and_port(client);
    return true;
}

static struct io_result watcher_read(struct stream *stream, char *data, size_t size)
{
    struct watcher *watcher = CONTAINER_OF(stream, struct watcher, stream);
    struct tap_goal *goal = watcher->goal;

    if (goal->reached && !watcher->has_reported) {
        watcher->has_reported = true;
        return io_state(IO_EOF);
    }
    struct io_result result = stream_read(stream->inner, data, size);
    if (result.state != IO_DONE || goal->reached)
        return result;
    goal->matched = goal->matcher != NULL && matcher_feed(goal->matcher, data, result.bytes);
    goal->reached = goal->matched || (goal->reads_left > 0 && --goal->reads_left == 0);
    result.more |= goal->reached;
    return result;
}

bool tap_wrap_goal(struct stream **stream, struct tap_goal *goal)
{
    static const struct stream_ops ops = {.read = watcher_read};
    struct watcher *watcher = stream_wrap(stream, sizeof *watcher, &ops);

    if (watcher != NULL)
        watcher->goal = goal;
    return watcher != NULL;
}
