/* --rate: a layer that limits how fast a stream is read. */
#ifndef IO_PACE_H
#define IO_PACE_H

#include "io/stream.h"

/* Bursts are a tenth of a second's worth at most, but no read is cut to less than `unit` bytes: one
 * that exceeds the burst runs up a debt. False when memory is
 * short, with *stream unchanged; so too for the layers of lines.h and tap.h. */
bool pace_wrap(struct stream **stream, uint64_t bytes_per_second, size_t unit);

#endif
