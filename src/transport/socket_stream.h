/* A connected TCP or Unix stream socket as a stream. */
#ifndef TRANSPORT_SOCKET_STREAM_H
#define TRANSPORT_SOCKET_STREAM_H

#include "io/stream.h"

/* Takes over the non-blocking fd. When memory is short it resets it and returns NULL. */
struct stream *socket_stream_new(int fd, enum stream_kind kind);

/* Reads without consuming. Only for a stream that no layer wraps. */
struct io_result socket_stream_peek(struct stream *stream, char *data, size_t size);

#endif
