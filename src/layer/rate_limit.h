/* --rate: a layer that limits how fast a stream is read. */
#ifndef LAYER_RATE_LIMIT_H
#define LAYER_RATE_LIMIT_H

#include "io/stream.h"

/* Bursts are a tenth of a second's worth at most, but no read is cut to less than `unit` bytes: one
 * that exceeds the burst runs up a debt. False when memory is
 * short, with *stream unchanged; so too for the layers of lines.h and tap.h. */
bool rate_limit_wrap(struct stream **stream, uint64_t bytes_per_second, size_t unit);

#endif
