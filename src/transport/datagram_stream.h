/* Datagram sockets as a stream, to join them to stdin and stdout. Writes are cut
 * into datagrams, reads give whole datagrams, and there is no EOF. */
#ifndef TRANSPORT_DATAGRAM_STREAM_H
#define TRANSPORT_DATAGRAM_STREAM_H

#include "io/stream.h"
#include "net/datagram_link.h"
#include "report/stats.h"
#include "util/access.h"

struct datagram_stream_options {
    bool one_per_read; /* without it, only one stream on a loop may use stream_read */
    bool one_per_line;
    bool hears_everyone;         /* a listener; otherwise it keeps to its first sender */
    const struct access *access; /* a listener */
    struct counters *counters;   /* counts what is dropped; may be NULL */
};

/* Takes over the dial's socket. When memory is short it closes it and returns NULL. */
struct stream *datagram_stream_connected(const struct dial *dial,
                                         struct datagram_stream_options options);

/* Borrows bound sockets. What is written goes to whoever sent last. NULL when memory is short. */
struct stream *datagram_stream_listening(struct loop *loop, struct descriptors sockets,
                                         struct datagram_stream_options options);

/* False while there is no first sender. Its datagram is kept for the next read. Only for a
 * listening stream that no layer wraps, which can't be written to before. */
bool datagram_stream_accept(struct stream *stream, union ip *sender);

/* Frees a connected stream, and returns its link for use in batches. */
struct datagram_link datagram_stream_detach(struct stream **stream);

#endif
