/* The frames of a tunnel's link. docs/tunnel.md has the wire format. */
#ifndef TRANSPORT_TUNNEL_FRAME_H
#define TRANSPORT_TUNNEL_FRAME_H

#include <errno.h>

#include "io/stream.h"
#include "layer/proxy_header.h"

#define TUNNEL_PROTOCOL "aerelay-tunnel/1"

enum frame_type {
    FRAME_OPEN = 1,
    FRAME_CONFIRM,
    FRAME_START,
    FRAME_DATA,
    FRAME_END,
    FRAME_DONE,
    FRAME_PING,
    FRAME_PONG,
};

enum { FRAME_HEADER_SIZE = 4, FRAME_OPEN_MAX = 64, FRAME_DATA_MAX = 0xffffff };

/* An errno that neither a socket nor TLS gives. */
enum { FRAME_ERROR = EILSEQ };

struct link_frame {
    enum frame_type type;
    size_t size; /* of DATA: the bytes that follow, which are no part of this */
    /* Of OPEN. */
    size_t waiting; /* clients of the hub that have no link yet */
    struct proxy_header client;
};

/* Holds a frame that has come in part. Starts out zeroed. */
struct frame_reader {
    size_t length;
    char data[FRAME_HEADER_SIZE + FRAME_OPEN_MAX];
};

void frame_add(const struct link_frame *frame, struct text *text);

/* Reads not a byte past the frame. IO_DONE once it is whole; FRAME_ERROR if it is malformed. */
struct io_result frame_read(struct frame_reader *reader, struct stream *stream,
                            struct link_frame *frame);

/* Writes, and does not flush. After anything but IO_DONE, offer the same frame again. The stream
 * must take a small write whole or not at all, as TLS does. */
struct io_result frame_write(struct stream *stream, const struct link_frame *frame);

#endif
