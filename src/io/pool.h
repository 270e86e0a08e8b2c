/* Buffers and kernel pipes that connections borrow only while bytes are in flight.
 * A pool belongs to one thread. What nobody has borrowed for a while goes back to the system. */
#ifndef IO_POOL_H
#define IO_POOL_H

#include <stddef.h>

#include "util/timer.h"

enum {
    BUFFER_CHUNK = 256 * 1024,             /* bulk through TLS is 6% slower with half of this */
    BUFFER_CAPACITY = BUFFER_CHUNK + 4000, /* a chunk still fits once TLS has framed it */
    /* The most that an unprivileged process gets. Bulk is slower through a smaller one. */
    PIPE_CAPACITY = 1024 * 1024,
    POOL_RESERVE = 4, /* one step between two TLS streams takes three buffers */
};

struct buffer {
    struct buffer *next_spare;
    size_t start;
    size_t end;
    _Alignas(64) char data[BUFFER_CAPACITY];
};

struct kernel_pipe {
    struct kernel_pipe *next_spare;
    int ends[2];
    size_t held;
};

struct pool {
    struct buffer *spare_buffers;
    unsigned spare_buffer_count;
    struct buffer *reserve[POOL_RESERVE];
    unsigned reserve_count; /* of reserve_size; the others are lent */
    unsigned reserve_size;
    unsigned clients_until_test;
    struct kernel_pipe *spare_pipes;
    unsigned pipe_count;
    unsigned pipe_limit;
    bool pipes_refused; /* by the system; asked again after the next trim */
    bool used;
    struct timer trim;
};

void pool_init(struct pool *pool, struct timers *timers, unsigned pipe_limit);
void pool_destroy(struct pool *pool);

/* Empty, or NULL when memory is short. */
struct buffer *pool_take_buffer(struct pool *pool);

/* The same for when that has failed, from a few that are kept so that open connections go on. Take
 * one only for bytes that are unlikely to wait in it. */
struct buffer *pool_take_reserve(struct pool *pool);

/* The reserve costs address space only, until it is used. */
void pool_fill_reserve(struct pool *pool);

/* Ask before each step of a new client. False if memory is so short that open connections need the
 * rest. */
bool pool_admits_client(struct pool *pool);

/* Empty, or NULL when there is none to be had: copy instead. */
struct kernel_pipe *pool_take_pipe(struct pool *pool);

/* These set the pointer to NULL, and do nothing if it already is. */
void pool_return_buffer(struct pool *pool, struct buffer **buffer);
void pool_return_pipe(struct pool *pool, struct kernel_pipe **pipe);

static inline size_t buffer_size(const struct buffer *buffer)
{
    return buffer != NULL ? buffer->end - buffer->start : 0;
}

#endif
