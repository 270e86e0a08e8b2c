/* What the streams of serial lines and ptys share. Neither can give or take an EOF. */
#ifndef TRANSPORT_DEVICE_STREAM_H
#define TRANSPORT_DEVICE_STREAM_H

#include "io/stream.h"

enum { DEVICE_ABILITIES = STREAM_DUPLEX | STREAM_ENDLESS };

struct io_result device_read(struct stream *stream, char *data, size_t size);
struct io_result device_write(struct stream *stream, const char *data, size_t size);
struct io_result device_shutdown(struct stream *stream);
bool device_explain(const struct stream *stream, int error, struct fault *fault);

#define DEVICE_OPS                                                           \
    .read = device_read, .write = device_write, .shutdown = device_shutdown, \
    .explain = device_explain

#endif
