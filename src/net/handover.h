/* Moving a TCP port from one listener to another that has other hosts. Closing a listening socket
 * resets the clients in its queue, and on Linux also those in the middle of their handshake. */
#ifndef NET_HANDOVER_H
#define NET_HANDOVER_H

#include "net/listener.h"

/* For a successor that is bound but not yet listening; neither may be watched. It gets each old
 * socket whose address it serves, in place of its own if it has the very same. Returns how many
 * sockets that has closed. */
long handover_sockets(struct listener *successor, struct listener *old);

/* Has the sockets ignore new clients, while handshakes that have begun still end in their queues.
 * False if it has none, or the system passes such handshakes to the successor by itself. */
bool handover_refuse_newcomers(const struct listener *old);

#endif
