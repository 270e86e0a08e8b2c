/* Stdin and stdout as streams. */
#ifndef TRANSPORT_STDIO_STREAM_H
#define TRANSPORT_STDIO_STREAM_H

#include "io/stream.h"

/* Borrows the open file. Its shutdown is stdio_fd_end_output. NULL when memory is short. */
struct stream *stdio_stream_new(struct stdio_fd *file);

/* For the stream of a regular file: from this offset on it is copied, and not spliced. */
void stdio_stream_copy_from(struct stream *stream, off_t offset);

#endif
