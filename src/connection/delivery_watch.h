/* Ends the connections of a peer that has vanished with bytes unacknowledged, which the kernel
 * would hold for a quarter of an hour. One timer goes through all of a worker's connections, so
 * that an idle one needs none. It also turns keepalive on for those that last. */
#ifndef CONNECTION_DELIVERY_WATCH_H
#define CONNECTION_DELIVERY_WATCH_H

#include "util/timer.h"

struct delivery_watch {
    struct timer timer;
    usec interval;
    usec round_started;
    usec previous_round_started;
    long left_in_round;
};

void delivery_watch_init(struct delivery_watch *watch, struct timers *timers);

/* How often a connection with this --keepalive is inspected. */
usec delivery_watch_interval(usec keepalive);

/* For each new connection, with its --keepalive. */
void delivery_watch_start(struct delivery_watch *watch, usec keepalive);

#endif
