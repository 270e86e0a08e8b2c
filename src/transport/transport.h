/* What can carry a connection: one table of operations for each. The list is in transport.c. */
#ifndef TRANSPORT_TRANSPORT_H
#define TRANSPORT_TRANSPORT_H

#include "layer/options.h"
#include "net/endpoint.h"
#include "net/listener.h"
#include "report/stats.h"

struct opener;
struct registry_ops;

/* A client that a listener has just taken. */
struct accepted {
    struct stream *stream;
    union ip peer;
    uint64_t id; /* for the log; 0 until it has one */
};

/* What an accept needs. All of it is borrowed for as long as the stream lives. */
struct accept_request {
    const struct listener *listener;
    const struct rule_options *options;
    struct loop *loop;
    struct counters *counters;
};

/* What a prepare may use. It may block, and may run on a reload's thread. */
struct preparation {
    struct tls_shared *shared_tls;
    struct lookup_limits *lookup_limits;
    usec lookup_timeout;
};

/* A transport has `open`, or `listen` and `accept`, or all three. The rest is optional. */
struct transport {
    /* The addresses that are its own. */
    enum address_kind kind;
    bool keeps_messages;
    /* How such an address starts, and how to parse the rest of the word. */
    const char *prefix;
    bool (*parse)(struct address *address, const char *rest, struct fault *fault);
    const char *(*name)(const struct endpoint *endpoint, bool as_sink);

    long descriptors; /* that one connection holds for long */
    bool reflects;    /* it has no stream: what is sent to it comes back */
    /* It has no EOF and no other end to shake hands with: it takes no scheme, and no check. */
    bool is_device;
    bool is_exclusive; /* it carries one connection at a time */
    bool keeps_input;  /* what one connection leaves unread is there for the next */
    /* It is listened on by dialling, and opened by listening. It has its own TLS, by --psk, and
     * carries the client's addresses. */
    bool is_reversed;
    /* Why a bare port that leads here listens on loopback only; or NULL. */
    const char *privacy;

    /* Make and free the endpoint's state. `claim` makes what shows outside the process, and so is
     * left out of a dry run. */
    bool (*prepare)(struct endpoint *endpoint, struct preparation preparation, struct fault *fault);
    bool (*claim)(struct endpoint *endpoint, struct fault *fault);
    void (*release)(struct endpoint *endpoint);
    const struct registry_ops *registry;

    /* Calls opener_connected or opener_failed once. A transport with `cancel` does that later, from
     * the loop; it also says what it is waiting for, and names the endpoint in any failure. */
    void (*open)(struct opener *opener);
    void (*cancel)(struct opener *opener);
    const char *(*activity)(const struct opener *opener);
    void (*blame)(struct opener *opener);

    listener_method *listen;
    /* For one of the listener's sockets that is readable. False with errno set if there is no
     * client. */
    bool (*accept)(struct accept_request request, int fd, struct accepted *client);
    /* Tells a client's stream of the thread that is about to serve it. */
    void (*adopt)(struct stream *stream, struct loop *loop);

    /* For an endpoint in service, on any thread: its connections that stand ready for a client. */
    size_t (*spare_links)(const struct endpoint *endpoint);
};

extern const struct transport tcp_transport, udp_transport, unix_transport, unixgram_transport,
    inherited_transport, inherited_datagram_transport, stdio_transport, command_transport,
    echo_transport, serial_transport, pty_transport, tunnel_transport;

const struct transport *transport_of(const struct address *address);

/* The one whose prefix the word starts with, or NULL. */
const struct transport *transport_with_prefix(const char *word);

/* For a `parse`: keeps the rest of the word as it is, and has the address print with its prefix. */
bool transport_keep_path(struct address *address, const char *rest, struct fault *fault);

/* For messages: its address, or a word such as "stdout". */
struct address_name transport_name(const struct endpoint *endpoint, bool as_sink);

#endif
