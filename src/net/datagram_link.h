/* A dialled datagram socket. Only a refusal tells that an address is not served, so until the first
 * reply a refusal moves the link on to the name's next address, and has it send again what it sent.
 */
#ifndef NET_DATAGRAM_LINK_H
#define NET_DATAGRAM_LINK_H

#include "io/datagram.h"
#include "net/dial.h"

struct datagram_link {
    struct datagram_socket socket; /* its fd is -1 once the last address could not be dialled */
    struct loop *loop;
    struct spare_addresses *spares; /* or NULL */
    const char *own_path;           /* of a Unix socket, to be removed; or NULL */
    uint16_t group_port;            /* its own, if it sends to many; or 0 */
    bool coalesces;
    /* It has a new socket, which nobody watches yet. The owner clears this. */
    bool has_moved;
};

/* Takes over the dial's socket, and borrows what its request did. `coalesce` is datagram_prepare's.
 */
struct datagram_link datagram_link_open(const struct dial *dial, bool coalesce);

/* Has its copies count into a total that several links share, as a datagram_queue's do. */
void datagram_link_share_limit(struct datagram_link *link, size_t *shared_bytes);

/* As datagram_send and datagram_receive. A refusal is reported once no address is left. */
struct datagram_outcome datagram_link_send(struct datagram_link *link, struct datagram *list);
struct datagram_arrival datagram_link_receive(struct datagram_link *link, size_t limit);

/* Also ends any watch on the socket. Harmless on a link that has only an fd of -1. */
void datagram_link_close(struct datagram_link *link);

#endif
