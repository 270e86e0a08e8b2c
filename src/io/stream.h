/* A source or sink of bytes that never blocks: a socket, stdin, a pipe, or a wrapper around
 * another stream, such as TLS. */
#ifndef IO_STREAM_H
#define IO_STREAM_H

#include "io/loop.h"
#include "util/feeder.h"
#include "util/ip.h"

enum io_state {
    IO_DONE,
    IO_EOF,
    IO_ERROR,
    IO_WANT_READ, /* repeat the call once the descriptor is readable */
    IO_WANT_WRITE,
    IO_WANT_TIME,
};

struct io_result {
    enum io_state state;
    bool more; /* after a read: the next one has news although the descriptor may poll idle */
    union {
        size_t bytes; /* IO_DONE */
        int error;    /* IO_ERROR: an errno, for stream_explain */
        usec delay;   /* IO_WANT_TIME */
    };
};

/* What a stream can do. Code asks for these, and never which transport it has. */
enum stream_ability {
    STREAM_DUPLEX = 1 << 0,   /* one descriptor serves both ways, and a shutdown leaves it open */
    STREAM_MESSAGES = 1 << 1, /* it keeps message bounds, and has no EOF */
    STREAM_TCP_LINK = 1 << 2, /* it has acknowledgements, resets and keepalive probes */
    STREAM_DISCARDS = 1 << 3, /* its input may be dropped, to unblock a far end that is writing */
    STREAM_SHOWS_READER_LEFT = 1 << 4, /* it only writes, and polls readable once nobody reads */
    /* It has no EOF. A shutdown only sets is_shut, and then a pause in its input stands for one. */
    STREAM_ENDLESS = 1 << 5,
};

/* How the connection ended that a stream was part of. */
enum stream_end {
    STREAM_END_CLEAN,
    STREAM_END_ABORT,
    STREAM_END_EXIT, /* an abort, and the process is about to exit */
};

/* Who is talking. An end that is no IP address is not set. */
struct stream_ends {
    union ip local;
    union ip peer;
};

struct datagram;
struct stream;

struct datagram_taker {
    /* Copies from the front of a list, and returns those that it has no room for. */
    struct datagram *(*take)(struct datagram_taker *taker, struct datagram *list);
};

/* An operation that is NULL is passed to the inner stream. The functions below give the contracts.
 */
struct stream_ops {
    struct io_result (*read)(struct stream *stream, char *data, size_t size);
    struct io_result (*write)(struct stream *stream, const char *data, size_t size);
    struct io_result (*receive)(struct stream *stream, struct datagram_taker *taker);
    struct io_result (*send)(struct stream *stream, struct datagram **list);
    struct io_result (*flush)(struct stream *stream);
    struct io_result (*shutdown)(struct stream *stream);
    void (*set_complete)(struct stream *stream);
    struct io_result (*finish)(struct stream *stream, enum stream_end end, usec waited);
    size_t (*unsent)(struct stream *stream);
    bool (*has_input)(struct stream *stream);
    enum feeder (*feeder)(struct stream *stream);
    bool (*holds_input)(const struct stream *stream); /* in this layer alone */
    bool (*explain)(const struct stream *stream, int error, struct fault *fault);
    struct descriptors (*descriptors)(const struct stream *stream);
    struct stream_ends (*ends)(const struct stream *stream);
    /* These two are asked of the outermost layer only: whether the next read would give a clean
     * EOF, and whether it must be a copy although the stream splices. */
    bool (*is_at_end)(struct stream *stream);
    bool (*must_copy)(struct stream *stream);
    /* Each layer answers for itself: whether it may go to another thread's loop now, which without
     * `can_move` it never may; and what it has to change for that. */
    bool (*can_move)(struct stream *stream);
    void (*move)(struct stream *stream, struct loop *loop);
    /* Releases what this layer holds; stream_close frees the layer itself. */
    void (*close)(struct stream *stream, bool abort);
};

/* The first member of every layer. A wrapper repeats its inner stream's fd and abilities. */
struct stream {
    const struct stream_ops *ops;
    struct stream *inner;
    struct pushed_back *pushed_back;
    int fd;
    int error; /* the first one, kept by the innermost layer */
    unsigned abilities;
    bool splices : 1; /* fd carries exactly this stream's bytes, and does not block */
    bool is_small_pipe : 1;
    bool is_large_pipe : 1; /* it has taken from the pipe budget */
    bool is_borrowed : 1;   /* it outlasts the connection */
    bool is_shut : 1;
    bool is_ending : 1; /* a shutdown follows what is being written, and may share its packet */
    bool reader_left : 1;
    /* Of the innermost layer. */
    bool lacks_keepalive : 1; /* most connections are over before it would matter */
    bool has_given : 1;       /* a read has ever found bytes */
    bool had_traffic : 1;     /* bytes have passed since the bridge last cleared this */
};

/* Allocates `size` zeroed bytes that start with a stream. NULL when memory is short. */
void *stream_new(size_t size, const struct stream_ops *ops, int fd, unsigned abilities);

/* Likewise, for a layer that replaces *stream and owns it from then on. */
void *stream_wrap(struct stream **stream, size_t size, const struct stream_ops *ops);

/* Closes and frees the layers of *stream, if any, down to a borrowed one, and sets it to NULL. An
 * abort is a reset where the protocol has one. */
void stream_close(struct stream **stream, bool abort);

struct io_result stream_read(struct stream *stream, char *data, size_t size);

/* After anything but IO_DONE, the same bytes must be offered again. */
struct io_result stream_write(struct stream *stream, const char *data, size_t size);

/* For STREAM_MESSAGES. A receive offers one batch of datagrams, and keeps those that are not taken;
 * `more` says that another batch is likely. A send advances the list past those that went out or
 * were dropped, and is IO_DONE once none is left. */
struct io_result stream_receive(struct stream *stream, struct datagram_taker *taker);
struct io_result stream_send(struct stream *stream, struct datagram **list);

/* IO_DONE once all that was written is with the kernel. */
struct io_result stream_flush(struct stream *stream);

/* Half-closes a flushed stream, which tells the far end that it has got everything. */
struct io_result stream_shutdown(struct stream *stream);

/* Says that everything has been written, without a half-close. Until this, a shutdown or a clean
 * close, the death of the process resets the far end. */
void stream_set_complete(struct stream *stream);

/* Waits for whatever must come before the close, such as a command's exit. While it answers
 * IO_WANT_TIME, ask again, with the time since the first call. */
struct io_result stream_finish(struct stream *stream, enum stream_end end, usec waited);

/* Gives bytes to the next reads, ahead of all others. False when memory is short. */
bool stream_push_back(struct stream *stream, struct bytes bytes);

/* For stdin: whether bytes or an EOF are waiting below all layers, and who writes them. */
bool stream_has_input(struct stream *stream);
enum feeder stream_feeder(struct stream *stream);

/* The layer with these operations, or NULL; and the innermost. */
struct stream *stream_find(struct stream *stream, const struct stream_ops *ops);
struct stream *stream_base(struct stream *stream);

/* Bytes written that the peer's kernel has not acknowledged. */
size_t stream_unsent(struct stream *stream);

/* For a stream that goes to another loop while it is not watched. */
bool stream_can_move(struct stream *stream);
void stream_move(struct stream *stream, struct loop *loop);

/* Whether a layer has bytes that it has yet to give to a read. */
bool stream_holds_input(const struct stream *stream);

/* For a socket: the error that ended it, EPIPE if a Unix peer has closed, or 0 while it lives. */
int stream_failure(struct stream *stream);

/* Those of its socket; where many senders share that, of the latest datagram. */
struct stream_ends stream_ends(const struct stream *stream);

/* Describes an error that this stream reported. */
void stream_explain(const struct stream *stream, int error, struct fault *fault);

/* Sets the mask of the stream's descriptors. AE_NONE must precede its close. */
bool stream_watch(const struct stream *stream, struct loop *loop, int mask, aeFileProc *handler,
                  void *data);
bool stream_has_descriptor(const struct stream *stream, int fd);

/* For layers: remembers the error if it is the first, and reports the first. */
struct io_result stream_fail(struct stream *stream, int error);

/* For layers: the meaning of what read or write returned, with errno. */
struct io_result stream_after_read(struct stream *stream, ssize_t result);
struct io_result stream_after_write(struct stream *stream, ssize_t result);

static inline void stream_unwatch(const struct stream *stream, struct loop *loop)
{
    stream_watch(stream, loop, AE_NONE, NULL, NULL);
}

static inline bool stream_can(const struct stream *stream, enum stream_ability ability)
{
    return (stream->abilities & ability) != 0;
}

static inline struct io_result io_state(enum io_state state)
{
    return (struct io_result){.state = state};
}

static inline struct io_result io_moved(size_t bytes)
{
    return (struct io_result){.state = IO_DONE, .bytes = bytes};
}

static inline struct io_result io_error(int error)
{
    return (struct io_result){.state = IO_ERROR, .error = error};
}

static inline struct io_result io_pause(usec delay)
{
    return (struct io_result){.state = IO_WANT_TIME, .delay = delay};
}

/* A shortage of memory holds an open connection up, and never ends it. */
static inline struct io_result io_await_memory(void)
{
    return io_pause(50 * MILLISECOND);
}

/* For what no event announces: the longer it has been awaited, the less often it is asked for. */
static inline struct io_result io_backoff(usec waited)
{
    return io_pause(usec_clamp(waited / 4, MILLISECOND, 250 * MILLISECOND));
}

/* The ae mask that a result waits for. */
static inline int io_mask(enum io_state state)
{
    return state == IO_WANT_READ ? AE_READABLE : state == IO_WANT_WRITE ? AE_WRITABLE : AE_NONE;
}

#endif
