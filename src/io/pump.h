/* Moves one direction of a connection from a source to a sink.
 *
 * It writes what it reads at once. Only when the sink takes less does it keep the rest, and it
 * reads no more until that is gone: this is the backpressure. A pump registers no events; it says
 * what it waits for, and its bridge runs it again when that has happened. */
#ifndef IO_PUMP_H
#define IO_PUMP_H

#include "io/stream.h"

enum pump_state {
    PUMP_READING,
    PUMP_WRITING,
    PUMP_CLOSING,    /* passing the source's end on */
    PUMP_DISCARDING, /* so that a peer that is blocked in a write gets to read again */
    PUMP_DONE,
};

/* Whether the source's end half-closes the sink. */
enum pump_eof {
    PUMP_EOF_PASS,
    PUMP_EOF_PASS_AFTER_DATA, /* if the source has ever given any */
    PUMP_EOF_KEEP,
};

struct pump {
    struct stream *source;
    struct stream *sink;
    struct buffer *buffer;
    struct kernel_pipe *pipe;
    uint64_t bytes; /* written to the sink */
    usec resume_at; /* for IO_WANT_TIME */
    enum pump_state state : 8;
    enum io_state wait : 8;
    enum pump_eof eof : 8;
    bool is_bulk : 1;
    bool takes_small_steps : 1; /* set by the owner: bulk moves in small steps */
    bool is_stopping : 1;
    bool has_discarded : 1;
    bool source_ended : 1;
    bool assumes_end : 1; /* set by the owner: the next read counts as an EOF */
    bool
        outlasts_reader : 1; /* set by the owner: it awaits the source's end even if nobody reads */
};

struct pump_failure {
    struct stream *stream; /* NULL if all went well */
    int error;
    bool in_read;
};

/* With `is_eager` it first reads without waiting to be told that there is something. */
void pump_init(struct pump *pump, struct stream *source, struct stream *sink, enum pump_eof eof,
               bool is_eager);

/* Does a bounded amount of work. After a failure the pump holds nothing and moves no more. */
struct pump_failure pump_run(struct pump *pump, struct loop *loop);

/* Reads no more, and is done once what it holds is written. The sink stays open. */
void pump_stop(struct pump *pump);

/* Drops what it holds, and is done. */
void pump_drop(struct pump *pump, struct loop *loop);

/* Makes a pump that is done read and drop whatever a connection or a command still sends. */
void pump_discard(struct pump *pump);

/* It has bytes, or an end of stream, that the sink has yet to take. */
static inline bool pump_is_holding(const struct pump *pump)
{
    return pump->state == PUMP_WRITING || pump->state == PUMP_CLOSING;
}

static inline bool pump_is_moving(const struct pump *pump)
{
    return pump->state == PUMP_READING || pump_is_holding(pump);
}

/* The source has ended cleanly, and the sink has taken all of it. */
static inline bool pump_is_complete(const struct pump *pump)
{
    return pump->source_ended && !pump_is_holding(pump);
}

/* The stream whose descriptor `wait` refers to. */
static inline struct stream *pump_awaited(const struct pump *pump)
{
    return pump_is_holding(pump) ? pump->sink : pump->source;
}

#endif
