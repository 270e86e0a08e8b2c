/* One side of a connection: a transport, its address, and the layers on top, innermost first. */
#ifndef NET_ENDPOINT_H
#define NET_ENDPOINT_H

#include <stdatomic.h>

#include "util/address.h"
#include "util/ip.h"

enum { ENDPOINT_LAYERS_MAX = 12 };

/* What it points to belongs to its rule. */
struct endpoint {
    const struct transport *transport;
    struct address address;
    char *const *command;                                /* ends in NULL; or NULL */
    const struct layer *layers[ENDPOINT_LAYERS_MAX + 1]; /* ends in NULL */
    const struct rule_options *options;
    const struct ip_list *own_hosts; /* to listen on, or to connect from */
    bool listens;
    bool is_left;           /* the client or the peer: the side that is opened first */
    bool is_shared;         /* many connections use it at once */
    bool is_reused;         /* another connection may follow the current one */
    bool is_checked;        /* it is only asked whether it is ready */
    bool takes_any_port;    /* the other side connects from the one that -p gave */
    bool shuns_loopback;    /* its clients come from a port that was published */
    struct fault *distrust; /* of one try of a check: see tls_defer_verdict; or NULL */
    /* Set when the rule is prepared. */
    struct tls_context *tls;
    void *state;             /* the transport's own, which outlasts each connection */
    _Atomic usec down_until; /* 0 while it is thought to be up */
};

#endif
