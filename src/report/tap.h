/* Shows the traffic of one client or peer in every format that is asked for, and says when that
 * traffic has to wait for the output to catch up. */
#ifndef REPORT_TAP_H
#define REPORT_TAP_H

#include "report/log.h"
#include "util/ip.h"

enum tap_direction { TAP_RECEIVED, TAP_SENT, TAP_DIRECTIONS };

struct tap_options {
    bool hexdump;
};

struct tap {
    struct log *log;
    const struct tap_options *options;
    struct ip_name label; /* "", or the client where there can be several */
    uint64_t offsets[TAP_DIRECTIONS];
};

/* One direction's place in the queues of output. Starts out zeroed. */
struct tap_gate {
    uint64_t log_mark;
    usec closed_since; /* 0 while it is open */
};

static inline bool tap_is_wanted(const struct tap_options *options)
{
    return options->hexdump;
}

/* Never waits and loses nothing, so ask the gate before moving the bytes. */
void tap_data(struct tap *tap, struct tap_gate *gate, enum tap_direction direction,
              struct bytes bytes);

/* 0 if more may be shown now; otherwise how long to wait before asking again. */
usec tap_gate_delay(struct tap_gate *gate, struct log *log, const struct tap_options *options);

#endif
