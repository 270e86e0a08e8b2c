/* Everything between a connection's start and its first byte of data, under one deadline.
 *
 * Going out: the dial, the proxy's tunnel, our PROXY header, TLS.
 * Coming in: the client's PROXY header, TLS. */
#ifndef TRANSPORT_OPENING_H
#define TRANSPORT_OPENING_H

#include "layer/proxy.h"
#include "layer/proxy_header.h"
#include "layer/tls/tls.h"
#include "net/dial.h"
#include "transport/datagram_stream.h"

/* What it points to is borrowed until the opening is over. */
struct route {
    struct dial_request dial; /* names the target, also where a proxy is dialled instead */
    const struct proxy_options *proxy;
    struct tls_context *tls; /* or NULL */
    enum proxy_version header_version;
    struct datagram_stream_options datagrams;
};

enum opening_step {
    OPENING_DIAL,
    OPENING_PROXY_REQUEST,
    OPENING_PROXY_REPLY,
    OPENING_SEND_HEADER,
    OPENING_RECEIVE_HEADER,
    OPENING_TLS,
    OPENING_OVER,
};

struct opening {
    struct resolver *resolver;
    void (*done)(struct opening *opening);
    struct timer deadline;
    usec timeout;
    usec started;
    bool is_doomed; /* it failed at the start, and waits for the loop to say so */
    enum opening_step step;
    struct route route;
    struct dial dial;
    struct proxy_talk talk;
    struct text message; /* being sent or received; allocated on first use */
    size_t message_sent;
    struct proxy_header header; /* received, or to be sent; one opening leaves it for the next */
    /* The result: a stream for the owner to take, or NULL and the cause. */
    struct stream *stream;
    struct fault fault;
};

/* `done` comes once for each start, later, from the loop. It may start again, or free the opening.
 */
void opening_init(struct opening *opening, struct resolver *resolver,
                  void (*done)(struct opening *opening));

/* The cause of a failure names the target. */
void opening_connect(struct opening *opening, const struct route *route, usec timeout);

/* Takes over the stream. There must be a header to expect, or a TLS context. */
void opening_accept(struct opening *opening, struct stream *client, bool expects_header,
                    struct tls_context *tls, usec timeout);

/* Harmless when it is over. */
void opening_cancel(struct opening *opening);

/* Fails it now, as the deadline would. Calls `done` before it returns. */
void opening_expire(struct opening *opening);

static inline bool opening_is_running(const struct opening *opening)
{
    return opening->step != OPENING_OVER;
}

#endif
