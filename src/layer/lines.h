/* Layers that reshape what is read from stdin. Wrapping is false when memory is short. */
#ifndef LAYER_LINES_H
#define LAYER_LINES_H

#include "io/stream.h"

/* -C: a CR goes before each LF that has none. */
bool lines_wrap_crlf(struct stream **stream);

/* -i: with a delay, a read gives one line and the next one waits that long.
 * --lines: with `whole`, reads end at the end of a line or of the input, and a line that does not
 * fit a datagram is an error. */
bool lines_wrap(struct stream **stream, usec delay, bool whole);

#endif
