/* Stdin and stdout as streams. */
#ifndef IO_STDIO_STREAM_H
#define IO_STDIO_STREAM_H

#include "io/stream.h"

/* Borrows the open file. Its shutdown is inherited_end_output. NULL when memory is short. */
struct stream *stdio_stream_new(struct inherited *file);

/* For the stream of a regular file: from this offset on it is copied, and not spliced. */
void stdio_stream_copy_from(struct stream *stream, off_t offset);

#endif
