#include "report/tap.h"

#include "report/hexdump.h"

void tap_data(struct tap *tap, struct tap_gate *gate, enum tap_direction direction,
              struct bytes bytes)
{
    if (tap->options->hexdump)
        hexdump_write(tap, direction, bytes);
    tap->offsets[direction] += bytes.size;
    gate->log_mark = log_mark(tap->log);
}

usec tap_gate_delay(struct tap_gate *gate, struct log *log, const struct tap_options *options)
{
    if (!options->hexdump || log_has_room(log, gate->log_mark)) {
        gate->closed_since = 0;
        return 0;
    }
    const usec now = clock_now();
    if (gate->closed_since == 0)
        gate->closed_since = now;
    return usec_clamp((now - gate->closed_since) / 4, MILLISECOND, 250 * MILLISECOND);
}
