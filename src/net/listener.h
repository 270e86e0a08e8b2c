/* The bound sockets of one listening address: one for each of its IP addresses, on one port. */
#ifndef NET_LISTENER_H
#define NET_LISTENER_H

#include <sys/types.h>

#include "io/loop.h"
#include "net/sockets.h"
#include "util/address.h"

struct listener {
    struct address address; /* with the port that it got, and an inherited socket's type */
    union ip first;         /* the first socket's address; not set for a Unix socket */
    int fds[IP_LIST_MAX];
    size_t count;
    bool is_loopback;
    bool has_hop_limits;
    bool is_deferred; /* bound, but not listening before listener_update */
    bool owns_file;
    dev_t device;
    ino_t inode;
    /* For a transport whose clients come from elsewhere: its socket only says that some wait. */
    void *owner;
    void (*on_close)(void *owner);
};

struct listener_request {
    const struct address *address;
    const struct ip_list *hosts; /* those that this machine lacks are skipped, unless all are */
    const struct net_options *options;
    /* It may take a port from a listener that is marked by listener_overlap, and is deferred. */
    bool overlaps;
    void *state; /* the endpoint's */
};

/* The ways to get the sockets. Each is false with errno set on failure. A path replaces a socket
 * that nobody listens on, and no other file. */
typedef bool listener_method(struct listener *listener, struct listener_request request);
listener_method listener_bind_ip, listener_bind_path, listener_adopt;

bool listener_open(struct listener *listener, listener_method *method,
                   struct listener_request request, struct fault *fault);

/* Removes its socket file, if that is still ours. Harmless when closed or zeroed. */
void listener_close(struct listener *listener);

/* Applies options to an open listener, for its later clients, and has a deferred one listen. It
 * does all that it can, also after a failure. */
bool listener_update(struct listener *listener, const struct net_options *options,
                     struct fault *fault);

/* Lets a successor bind the same port while this listener is still open. */
void listener_overlap(const struct listener *listener, bool allowed);

/* Returns a client of the socket fd, or -1 with errno set. */
int listener_accept(const struct listener *listener, int fd, const struct net_options *options,
                    union ip *peer);

bool listener_watch(const struct listener *listener, struct loop *loop, int mask,
                    aeFileProc *handler, void *data);

static inline struct descriptors listener_sockets(const struct listener *listener)
{
    return (struct descriptors){listener->fds, listener->count};
}

#endif
