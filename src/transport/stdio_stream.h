/* Stdin and stdout as streams. Each is NULL with errno set on failure. */
#ifndef TRANSPORT_STDIO_STREAM_H
#define TRANSPORT_STDIO_STREAM_H

#include "io/stream.h"

/* From the given offset on, unless that is UNSET, a file is copied and not spliced. */
struct stream *stdio_stream_input(off_t copies_from);

/* With `stays_open`, the end of a connection is not the end of stdout. */
struct stream *stdio_stream_output(bool stays_open);

#endif
