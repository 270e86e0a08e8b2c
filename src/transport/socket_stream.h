/* A connected TCP or Unix stream socket as a stream. */
#ifndef TRANSPORT_SOCKET_STREAM_H
#define TRANSPORT_SOCKET_STREAM_H

#include "io/stream.h"

/* Takes over the non-blocking fd. When memory is short it resets it and returns NULL.
 *
 * A TCP socket comes set to reset its peer when it is closed (fd_set_resetting). The stream lifts
 * that once it is complete, so that not even SIGKILL makes a part look like the whole. */
struct stream *socket_stream_new(int fd, bool is_tcp);

#endif
