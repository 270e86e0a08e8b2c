/* One end of a stream, which sends and receives without touching the bytes: it lends the payload's
 * pages to the kernel, and has the kernel drop what arrives. */
#ifndef BENCH_END_H
#define BENCH_END_H

#include "load.h"

struct end {
    struct watch watch;
    bool is_pipe;
    const char *message; /* what it sends in all, in place of the payload; or NULL */
    uint64_t owed;       /* still to be sent */
    uint64_t sent, received;
};

/* Sends some of what is owed, and watches for input and, while more is owed, for room. */
void end_send(struct load *load, struct end *end);
/* Counts and drops what has arrived. False at EOF. */
bool end_receive(struct load *load, struct end *end);
/* Sends and receives as the fired `events` allow. False at EOF. */
bool end_serve(struct load *load, struct end *end, uint32_t events);

#endif
