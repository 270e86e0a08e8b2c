/* Dumps for a datagram server. While their output is behind, its sockets are not read. */
#ifndef CONNECTION_DATAGRAM_TAP_H
#define CONNECTION_DATAGRAM_TAP_H

#include "io/datagram.h"
#include "report/tap.h"

struct datagram_tap {
    struct log *log;
    struct tap_gate gates[TAP_DIRECTIONS];
    struct timer resume; /* its owner watches all sockets again when it fires */
};

void datagram_tap_init(struct datagram_tap *tap, struct loop *loop, void (*resume)(struct timer *));

/* If this is true, the caller stops watching the socket that it was about to read. */
bool datagram_tap_holds(struct datagram_tap *tap, const struct tap_options *options,
                        enum tap_direction direction);

/* Whose datagrams they are. */
struct datagram_tap_source {
    const struct tap_options *options;
    const char *rule;
    uint64_t id;                        /* of the flow, or 0 */
    const struct datagram_route *route; /* NULL where each datagram has its own */
    int fd;                             /* the listener's socket */
};

void datagram_tap_show(struct datagram_tap *tap, struct datagram_tap_source source,
                       enum tap_direction direction, const struct datagram *list);

#endif
