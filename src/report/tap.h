/* Shows the traffic of one client or peer in every format that is asked for, and says when that
 * traffic has to wait for the output to catch up. */
#ifndef REPORT_TAP_H
#define REPORT_TAP_H

#include "report/log.h"
#include "report/packet.h"

enum tap_direction { TAP_RECEIVED, TAP_SENT, TAP_DIRECTIONS };

struct tap_options {
    bool hexdump;
    bool textdump;
    bool pcap;
};

/* Its owner sets the members up to `link`, and zeroes the rest. */
struct tap {
    struct log *log;
    const struct tap_options *options;
    struct log_subject subject;
    bool is_one_of_many; /* rows have to name the client */
    bool is_datagram;
    enum packet_side our_side;
    struct packet_link link;
    uint64_t offsets[TAP_DIRECTIONS];
    bool has_ended[TAP_DIRECTIONS];
    bool is_reset;
};

/* One direction's place in the queues of output. Starts out zeroed. */
struct tap_gate {
    uint64_t log_mark;
    uint64_t capture_mark;
    usec closed_since; /* 0 while it is open */
};

static inline bool tap_is_wanted(const struct tap_options *options)
{
    return options->hexdump || options->textdump || options->pcap;
}

/* Never waits and loses nothing, so ask the gate before moving the bytes. */
void tap_data(struct tap *tap, struct tap_gate *gate, enum tap_direction direction,
              struct bytes bytes);

/* The other events of a stream. For datagrams, and once they can't happen any more, they are
 * ignored. */
void tap_connect(struct tap *tap);
void tap_half_close(struct tap *tap, enum tap_direction direction);
void tap_reset(struct tap *tap, enum tap_direction direction);

/* 0 if more may be shown now; otherwise how long to wait before asking again. */
usec tap_gate_delay(struct tap_gate *gate, struct log *log, const struct tap_options *options);

/* The rest is for the formats. */

/* A part of what tap_data was given, in the form of one field. */
struct tap_piece {
    size_t at;
    size_t size;
    const char *name;
    const char *value;
};

void tap_write_event(const struct tap *tap, enum tap_direction direction, struct tap_piece piece);

static inline char tap_arrow(enum tap_direction direction)
{
    return direction == TAP_SENT ? '>' : '<';
}

#endif
