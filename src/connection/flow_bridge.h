/* Joins a flow to a target that is a stream. The flow's datagrams are a stream of their own, with
 * no descriptor, which gets the listener's layers and then an ordinary bridge. */
#ifndef CONNECTION_FLOW_BRIDGE_H
#define CONNECTION_FLOW_BRIDGE_H

#include "connection/flow.h"

/* Takes over the target's streams; `sink` is NULL unless it differs. May end the flow. */
void flow_bridge_start(struct flow *flow, struct stream *source, struct stream *sink);

/* Writes what the target takes, and leaves the rest in the flow's queue. May end the flow. */
void flow_bridge_forward(struct flow_bridge *self, struct datagram *list);

/* Whether the target has sent something that is yet to be read. */
bool flow_bridge_has_input(const struct flow_bridge *self);

/* The target sees a clean end only if it has got all that the flow still had. Accepts NULL. */
void flow_bridge_free(struct flow_bridge *self);

#endif
