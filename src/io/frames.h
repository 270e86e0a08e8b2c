/* Datagrams in a stream of bytes. No I/O happens here. */
#ifndef IO_FRAMES_H
#define IO_FRAMES_H

#include "io/datagram.h"

enum framing {
    FRAMING_NONE,
    FRAMING_LENGTH, /* each follows its length in two bytes, high byte first, as in DNS over TCP */
    FRAMING_LINES,  /* each is a line, with its newline */
};

enum { FRAME_PARTS = 2, FRAME_BATCH = 512 };

/* A datagram's frame is its parts in order. They point to the datagram's data, and into this. */
struct frame {
    struct bytes parts[FRAME_PARTS];
    char length[2];
};

/* False if the datagram is too long for a frame. */
bool frame_encode(enum framing framing, const struct datagram *datagram, struct frame *frame);

/* It starts out zeroed but for the framing. */
struct frame_decoder {
    enum framing framing;
    char *partial; /* the start of a frame whose end has not come; or NULL */
    size_t partial_size;
};

struct frame_batch {
    struct datagram *first; /* or NULL. They point into the input, or to `joined`. */
    char *joined;           /* for the caller to free: a frame that came in pieces; or NULL */
    struct datagram items[FRAME_BATCH];
};

/* Takes up to a batch of frames off the front of the input, and keeps a last one that is not whole.
 * Returns 0, ENOMEM, or EMSGSIZE for a line that no datagram could hold. Even then the batch has
 * the frames that came before. */
int frame_decode(struct frame_decoder *decoder, struct bytes *input, struct frame_batch *batch);

/* At a clean end of the stream: gives a last line that has no newline. Returns 0, or EBADMSG if a
 * frame was cut short. */
int frame_decode_end(struct frame_decoder *decoder, struct frame_batch *batch);

void frame_decoder_destroy(struct frame_decoder *decoder);

#endif
