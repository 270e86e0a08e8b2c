/* Connects a socket to an address. A name's addresses are tried in turn, each with a head start
 * on the next, and the first to connect wins. There is no deadline here. */
#ifndef NET_DIAL_H
#define NET_DIAL_H

#include "net/resolve.h"
#include "util/address.h"

/* All of it is borrowed until the dial is over. */
struct dial_request {
    const struct address *address;
    const struct net_options *options;
    const struct ip_list *sources; /* what options->source resolved to */
    bool shuns_loopback;
    bool takes_any_port;   /* whatever options->source_port says */
    bool is_check;         /* it will carry next to nothing, and needs no tuning for speed */
    bool defers_keepalive; /* the owner turns it on, should the connection last */
    bool is_passed_on;     /* to another program, which expects a plain connected socket */
};

struct dial {
    struct dial_request request;
    struct resolver *resolver;
    struct lookup lookup;
    struct timer timer;
    int attempts[IP_LIST_MAX];
    size_t started;
    size_t pending;
    bool is_decided;
    usec resolved; /* when it had an address to try; or UNSET */
    void (*done)(struct dial *dial);
    /* The result: a non-blocking socket for the owner to take, or -1 and the cause. */
    int fd;
    int early_error; /* of the socket, taken from it while connecting; or 0 */
    union ip peer;
    struct fault fault;
};

/* Calls `done` once, later, from the loop; it may free the dial. */
void dial_start(struct dial *dial, struct resolver *resolver, struct dial_request request,
                void (*done)(struct dial *dial));

/* Whether a socket for this address stays unconnected, to hear answers from any source. */
bool dial_hears_everyone(const struct dial_request *request, const union ip *to);

/* One attempt: makes a socket in *fd, which is the caller's to close, and connects it. Returns 0,
 * EINPROGRESS or the error. */
int dial_connect(const struct dial_request *request, const struct socket_address *to, int *fd);

/* For a dial that has not called `done`. */
void dial_cancel(struct dial *dial);

#endif
