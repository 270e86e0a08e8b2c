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

void datagram_tap_show(struct datagram_tap *tap, struct datagram_tap_source source,
                       enum tap_direction direction, const struct datagram *list)
{
    for (; list != NULL && tap_is_wanted(source.options); list = list->next) {
        const struct datagram_route *route = source.route != NULL ? source.route : list->route;
        struct tap one = {.log = tap->log,
                          .options = source.options,
                          .subject = {.id = source.id, .rule = source.rule, .peer = route->peer.ip},
                          .is_one_of_many = true,
                          .is_datagram = true,
                          .our_side = PACKET_SERVER,
                          .link =
                              packet_link(route->peer.ip,
                                          datagram_route_destination(route, source.fd), source.id)};

        tap_data(&one, &tap->gates[direction], direction, (struct bytes){list->data, list->size});
    }
}
