/* What the files of a connection share: opening.c opens both sides, and connection.c bridges and
 * closes them. */
#ifndef CONNECTION_INTERNAL_H
#define CONNECTION_INTERNAL_H

#include "connection/connection.h"

/* False when memory is short, with the client's stream left as it is. */
bool opening_start(struct connection *connection, struct stream *client);
void opening_cancel(struct connection_opening *opening);
const struct opener *opening_opener(const struct connection_opening *opening);

/* Takes over the streams. The right side's are NULL if it reflects. */
void connection_bridge(struct connection *connection, struct stream *left, struct stream *source,
                       struct stream *sink);

/* For a connection whose opening is over, and has left no stream behind. */
void connection_fail(struct connection *connection, const struct fault *fault);

#endif
