/* How much of its time a loop's thread spends on events, rather than waiting or spinning for them.
 * It needs no timer, so an idle loop stays asleep. */
#ifndef IO_LOAD_METER_H
#define IO_LOAD_METER_H

#include <stdatomic.h>

#include "ae/ae.h"
#include "util/clock.h"

#define LOAD_WINDOW (100 * MILLISECOND)

struct load_meter {
    /* On the loop's thread, between two turns, after each window with events. NULL while the meter
     * is off. */
    void (*on_reading)(struct load_meter *meter);
    void *owner;
    usec window_start;
    usec busy;
    atomic_int percent;
    _Atomic usec read_at;
};

/* Before the loop runs. Its turns must then have AE_CALL_AFTER_SLEEP. */
void load_meter_start(struct load_meter *meter, aeEventLoop *ae,
                      void (*on_reading)(struct load_meter *meter), void *owner);

/* After each turn that handled events. */
void load_meter_count_turn(struct load_meter *meter);

/* The last reading, or 0 if the loop has slept since. Any thread may ask. */
int load_meter_percent(const struct load_meter *meter, usec now);

#endif
