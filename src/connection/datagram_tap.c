#include "connection/datagram_tap.h"

void datagram_tap_init(struct datagram_tap *tap, struct loop *loop, void (*resume)(struct timer *))
{
    *tap = (struct datagram_tap){.log = loop->log};
    timer_init(&tap->resume, &loop->timers, resume);
}

bool datagram_tap_holds(struct datagram_tap *tap, const struct tap_options *options,
                        enum tap_direction direction)
{
    if (!tap_is_wanted(options))
        return false;
    const usec delay = tap_gate_delay(&tap->gates[direction], tap->log, options);
    if (delay > 0 && !timer_is_running(&tap->resume))
        timer_start(&tap->resume, delay);
    return delay > 0;
}

void datagram_tap_show(struct datagram_tap *tap, const struct tap_options *options,
                       enum tap_direction direction, const struct datagram *list)
{
    for (; list != NULL && tap_is_wanted(options); list = list->next) {
        struct tap one = {tap->log, options, ip_host_and_port(&list->route->peer.ip), {0}};

        tap_data(&one, &tap->gates[direction], direction, (struct bytes){list->data, list->size});
    }
}
