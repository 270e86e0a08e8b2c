/* Stdin and stdout as streams. */
#ifndef IO_STDIO_STREAM_H
#define IO_STDIO_STREAM_H

#include "io/stream.h"

/* Borrows the open file. Its shutdown is inherited_end_output. NULL when memory is short. */
struct stream *stdio_stream_new(struct inherited *file);

#endif
