/* The options that sockets get. */
#ifndef NET_SOCKETS_H
#define NET_SOCKETS_H

#include "util/clock.h"
#include "util/ip.h"
#include "util/owner.h"

enum { SOCKETS_KEEP_SIZE = 0 }; /* as the size of a buffer */

/* Numbers are UNSET unless the user gave them. */
struct net_options {
    int family;
    bool numeric;
    bool broadcast;
    bool hears_everyone; /* a UDP client, whatever its address */
    bool debug;
    const char *interface; /* for groups and broadcasts; or NULL */
    const char *source;    /* of outgoing connections: a host, or a Unix datagram socket's path */
    int64_t source_port;
    int64_t tos;
    int64_t ttl;
    int64_t min_ttl;
    int64_t receive_buffer;
    int64_t send_buffer;
    int64_t unix_mode;
    struct owner owner; /* of a listener */
    usec keepalive;
};

/* Sets what must precede bind and connect. False with errno set if the user's choice is refused. */
bool sockets_prepare(int fd, int family, int type, const struct net_options *options);

/* For a socket that had -M or -m: takes back whichever the options lack. */
void sockets_lift_hop_limits(int fd, const struct net_options *options);

/* Whether this process may set SO_DEBUG, which on Linux takes a privilege. Sets errno if not. */
bool sockets_may_debug(void);

/* No delay for small writes, and keepalive. A listener hands both down to its clients. */
void sockets_tune_tcp(int fd, const struct net_options *options);

/* Its two halves. */
void sockets_send_at_once(int fd);
void sockets_keep_alive(int fd, const struct net_options *options);

/* Whether a reset leaves the count below as it was. The BSDs empty the queue. */
#ifdef __linux__
#define SOCKETS_KEEP_QUEUE true
#else
#define SOCKETS_KEEP_QUEUE false
#endif

/* The bytes sent on a TCP socket that the peer has not acknowledged. */
size_t sockets_unacknowledged(int fd, bool is_shut);

/* Sends a keepalive probe as soon as the peer has been silent for a second, and then one each
 * second, until sockets_tune_tcp. */
void sockets_start_probing(int fd);

/* The time since the peer last acknowledged anything, such as a probe. 0 where the system doesn't
 * tell. */
usec sockets_time_unheard(int fd);

enum delivery { DELIVERY_DONE, DELIVERY_PENDING, DELIVERY_HOPELESS };

/* Keepalive sends nothing while bytes are unacknowledged. Their delivery is hopeless once the peer
 * has answered nothing for as long as keepalive would wait. One that has only paused reading still
 * answers. Always DELIVERY_DONE where the system doesn't tell. */
enum delivery sockets_judge_delivery(int fd, const struct net_options *options);

/* For a TCP socket whose packets never leave this host. */
void sockets_tune_loopback(int fd);

#endif
