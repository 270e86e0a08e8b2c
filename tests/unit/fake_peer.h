/* A peer, its connection and our kernel's queues for it, behind the stream interface. Every call is
 * as awkward as the interface allows, by the throw of seeded dice. Bytes are checked as they are
 * written, so queues are only counters. This also takes the place of io/splice.c. */
#ifndef FAKE_PEER_H
#define FAKE_PEER_H

#include <fcntl.h>

#include "io/splice.h"
#include "unit.h"
#include "util/fd.h"

static uint64_t dice;

static inline size_t below(size_t bound)
{
    return unit_random(&dice, (uint32_t)bound);
}

static inline bool one_in(size_t odds)
{
    return below(odds) == 0;
}

enum manner {
    MANNER_DUPLEX,
    MANNER_WRITES_FIRST, /* reads nothing until it has sent everything */
    MANNER_ANSWERS_EOF,  /* sends nothing until it has read our EOF */
    MANNER_ENDS_LATE,    /* sends its EOF only once we have read everything */
    MANNER_NEVER_ENDS,   /* sends no EOF */
};

struct peer {
    struct stream stream;
    int reader; /* stream.fd is a real pipe, unused but for showing that this end has closed */
    enum manner manner;
    size_t window;   /* the size of each of the two queues */
    bool is_layered; /* it buffers both ways and waits for odd things, as TLS and --rate do */

    /* From the peer: size >= arrived >= pulled (into the layer) >= taken (by us). */
    const char *message;
    size_t size, arrived, pulled, taken;
    bool has_ended;

    /* To the peer, the message of `origin`: written >= flushed >= acknowledged. */
    const struct peer *origin;
    size_t written, flushed, acknowledged;

    bool is_reset;
    bool has_reported_error;
    bool is_frozen;
};

static inline struct peer *peer_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct peer, stream);
}

static inline size_t some_of(size_t size)
{
    return size == 0 || one_in(2) ? size : 1 + below(size);
}

static inline size_t peer_room(const struct peer *peer)
{
    return peer->window - (peer->flushed - peer->acknowledged);
}

/* The far side. */

static inline size_t peer_sendable(const struct peer *peer)
{
    return size_min(peer->size - peer->arrived, peer->window - (peer->arrived - peer->pulled));
}

static inline bool peer_can_send(const struct peer *peer)
{
    const bool has_read_eof = peer->stream.is_shut && peer->acknowledged == peer->written;

    if (peer->has_ended || (peer->manner == MANNER_ANSWERS_EOF && !has_read_eof))
        return false;
    if (peer->arrived < peer->size)
        return peer_sendable(peer) > 0;
    return peer->manner == MANNER_ENDS_LATE ? peer->taken == peer->size
                                            : peer->manner != MANNER_NEVER_ENDS;
}

static inline bool peer_can_receive(const struct peer *peer)
{
    return peer->acknowledged < peer->flushed &&
           (peer->manner != MANNER_WRITES_FIRST || peer->has_ended);
}

/* Returns false if there was nothing that it could do. */
static inline bool peer_act(struct peer *peer)
{
    if (peer->is_reset || peer->is_frozen || !(peer_can_send(peer) || peer_can_receive(peer)))
        return false;
    if (peer_can_send(peer) && one_in(2)) {
        peer->has_ended = peer->arrived == peer->size;
        peer->arrived += some_of(peer_sendable(peer));
    }
    if (peer_can_receive(peer) && one_in(3))
        peer->acknowledged += some_of(peer->flushed - peer->acknowledged);
    return true;
}

static inline void peer_reset(struct peer *peer)
{
    peer->is_reset = true;
    peer->stream.error = ECONNRESET;
    fd_close(&peer->reader);
}

static inline int peer_readiness(const struct peer *peer)
{
    const bool has_news = peer->arrived > peer->pulled || peer->has_ended;
    const bool readable =
        peer->is_reset || (has_news && !stream_can(&peer->stream, STREAM_SHOWS_READER_LEFT));

    return (readable ? AE_READABLE : AE_NONE) |
           (peer->is_reset || peer_room(peer) > 0 ? AE_WRITABLE : AE_NONE);
}

/* Our side. */

static inline struct io_result report_reset(struct peer *peer)
{
    peer->has_reported_error = true;
    return io_error(peer->stream.error);
}

static inline void consume(struct peer *peer, size_t size)
{
    peer->taken += size;
    peer->pulled = peer->is_layered ? peer->arrived : peer->taken;
}

static inline struct io_result read_nothing(struct peer *peer)
{
    if (peer->is_reset && (!peer->has_ended || peer->has_reported_error))
        return report_reset(peer);
    if (!peer->has_ended)
        return io_state(IO_WANT_READ);
    return io_state(IO_EOF);
}

static inline struct io_result peer_read(struct stream *stream, char *data, size_t size)
{
    struct peer *peer = peer_of(stream);

    if (peer->is_layered && one_in(8))
        return one_in(2) ? io_state(IO_WANT_WRITE) : io_pause((usec)below(5 * MILLISECOND));
    if (peer->taken == peer->pulled && one_in(8))
        return io_state(IO_WANT_READ);
    if (peer->taken == peer->arrived)
        return read_nothing(peer);
    size = some_of(size_min(size, peer->arrived - peer->taken));
    memcpy(data, peer->message + peer->taken, size);
    consume(peer, size);
    return (struct io_result){.state = IO_DONE, .more = peer->taken < peer->pulled, .bytes = size};
}

/* What arrives must be a prefix of what was sent. */
static inline struct io_result accept_bytes(struct peer *peer, const char *data, size_t size)
{
    CHECK(!peer->stream.is_shut);
    CHECK(peer->written + size <= peer->origin->taken);
    CHECK(memcmp(data, peer->origin->message + peer->written, size) == 0);
    peer->written += size;
    if (!peer->is_layered)
        peer->flushed = peer->written;
    return io_moved(size);
}

static inline struct io_result peer_flush(struct stream *stream)
{
    struct peer *peer = peer_of(stream);

    if (peer->is_reset && peer->is_layered)
        return report_reset(peer);
    peer->flushed += some_of(size_min(peer->written - peer->flushed, peer_room(peer)));
    return peer->flushed < peer->written ? io_state(IO_WANT_WRITE) : io_moved(0);
}

static inline struct io_result peer_write(struct stream *stream, const char *data, size_t size)
{
    struct peer *peer = peer_of(stream);

    CHECK(size > 0);
    if (peer->is_reset)
        return report_reset(peer);
    if (peer_flush(stream).state != IO_DONE || peer_room(peer) == 0 || one_in(8))
        return io_state(IO_WANT_WRITE);
    if (peer->is_layered && one_in(8))
        return io_pause((usec)below(5 * MILLISECOND));
    size = size_min(size, peer->is_layered ? peer->window : peer_room(peer));
    return accept_bytes(peer, data, some_of(size));
}

static inline size_t peer_unsent(struct stream *stream)
{
    const struct peer *peer = peer_of(stream);

    return stream_can(stream, STREAM_TCP_LINK) ? peer->written - peer->acknowledged : 0;
}

/* A clean end must mean all of it. */
static inline struct io_result peer_shutdown(struct stream *stream)
{
    struct peer *peer = peer_of(stream);

    CHECK(peer->origin->has_ended && !stream->is_shut);
    CHECK_EQ(peer->flushed, peer->origin->size);
    if (peer->is_reset && peer_unsent(stream) > 0)
        return report_reset(peer);
    if (peer->is_layered && one_in(3))
        return io_state(IO_WANT_WRITE);
    stream->is_shut = true;
    return io_moved(0);
}

static const struct stream_ops peer_ops = {.read = peer_read,
                                           .write = peer_write,
                                           .flush = peer_flush,
                                           .shutdown = peer_shutdown,
                                           .unsent = peer_unsent};

/* Splicing, through the pool's real pipes. Now and then a stream turns out not to support it. */

bool splice_enlarge_pipe(int fd)
{
    return fcntl(fd, F_SETFL, O_NONBLOCK) == 0 && !one_in(16);
}

static inline bool gives_up_splicing(struct stream *stream)
{
    CHECK(stream->splices);
    stream->splices = !one_in(24);
    return !stream->splices;
}

bool splice_in(struct stream *source, struct kernel_pipe *pipe, size_t size)
{
    struct peer *peer = peer_of(source);

    CHECK_EQ(pipe->held, 0);
    if (gives_up_splicing(source) || peer->taken == peer->arrived)
        return false;
    const ssize_t moved = write(pipe->ends[1], peer->message + peer->taken,
                                some_of(size_min(size, peer->arrived - peer->taken)));
    CHECK(moved > 0);
    pipe->held = (size_t)moved;
    consume(peer, pipe->held);
    return true;
}

struct io_result splice_out(struct kernel_pipe *pipe, struct stream *sink)
{
    static char data[PIPE_CAPACITY];
    struct peer *peer = peer_of(sink);

    if (gives_up_splicing(sink) || peer->is_reset) {
        sink->splices = false;
        return io_moved(0);
    }
    const size_t size = some_of(size_min(pipe->held, peer_room(peer)));
    if (size == 0)
        return io_state(IO_WANT_WRITE);
    CHECK_EQ(read(pipe->ends[0], data, size), size);
    pipe->held -= size;
    return accept_bytes(peer, data, size);
}

#endif
