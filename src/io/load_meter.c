#include "io/load_meter.h"

/* ae's hook has no argument to carry this. */
static _Thread_local usec woke_at;

static void on_wake(aeEventLoop *ae)
{
    woke_at = clock_now();
}

void load_meter_start(struct load_meter *meter, aeEventLoop *ae,
                      void (*on_reading)(struct load_meter *meter), void *owner)
{
    meter->on_reading = on_reading;
    meter->owner = owner;
    meter->window_start = clock_now();
    aeSetAfterSleepProc(ae, on_wake);
}

void load_meter_count_turn(struct load_meter *meter)
{
    if (meter->on_reading == NULL)
        return;
    const usec now = clock_now();
    const usec window = now - meter->window_start;
    meter->busy += now - woke_at;
    if (window < LOAD_WINDOW)
        return;
    meter->percent = (int)(100 * meter->busy / window);
    meter->read_at = meter->window_start = now;
    meter->busy = 0;
    meter->on_reading(meter);
}

int load_meter_percent(const struct load_meter *meter, usec now)
{
    return now - meter->read_at < 2 * LOAD_WINDOW ? meter->percent : 0;
}
