/* One client's bytes on a link: DATA frames each way, and an END for each half-close. A link that
 * ends in any other way is a reset. */
#ifndef TRANSPORT_TUNNEL_LINK_STREAM_H
#define TRANSPORT_TUNNEL_LINK_STREAM_H

#include "transport/tunnel/frame.h"

/* Embedded in whatever lends the inner stream. */
struct lender {
    struct proxy_header client; /* on an agent: whom the stream is for */
    bool awaits_end;            /* the stream was closed before the other end's END */
    /* Comes when the stream is closed, and gives the inner one back. After a clean close between
     * two frames, it is fit for another client once the other end has finished too. */
    void (*take_back)(struct lender *lender, bool is_reusable, bool abort);
};

/* A hub's sends START ahead of all else. NULL when memory is short. */
struct stream *link_stream_new(struct stream *inner, struct lender *lender, bool is_hub);

/* Of a stream that has such a layer. */
struct lender *link_stream_lender(struct stream *stream);

#endif
