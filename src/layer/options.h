/* The options of one rule. Each transport and layer reads those that concern it. */
#ifndef LAYER_OPTIONS_H
#define LAYER_OPTIONS_H

#include "io/frames.h"
#include "layer/proxy.h"
#include "layer/proxy_header.h"
#include "layer/tls/tls.h"
#include "net/sockets.h"
#include "report/tap.h"
#include "util/access.h"

enum balance { BALANCE_FAILOVER, BALANCE_ROUND_ROBIN };

/* What a rule's tunnel:// address has taken for its links, from the other addresses. */
struct tunnel_options {
    const char *psk;
    struct proxy_options proxy;
};

/* Durations and numbers are UNSET unless the user gave them. */
struct rule_options {
    struct net_options net;
    struct proxy_options proxy;
    struct tls_options tls;
    struct tunnel_options tunnel;
    struct access access;
    usec timeout; /* -w */
    usec connect_timeout;
    usec idle_timeout;
    int64_t rate;
    size_t rate_unit; /* the least that a read may be cut to */
    struct tap_options tap;
    struct bytes send; /* data is NULL unless given */
    struct bytes expect;
    bool starttls;
    usec wait;
    usec interval;
    /* Connect and listen. */
    usec quit_after;
    usec line_delay;
    int64_t receive_limit;
    bool keep_open;
    bool half_close;
    bool no_stdin;
    bool await_input;
    bool crlf;
    bool lines;
    bool progress;
    bool raw;
    bool telnet;
    bool passes_socket; /* to another program, which must find all of the peer's bytes in it */
    /* Echo, relay and exec. */
    struct word_list sni; /* each as a server_name, or with "*." in front */
    int64_t max_conns;
    enum framing framing; /* where one side has datagrams and the other a stream */
    enum balance balance;
    enum proxy_version send_proxy;
    bool needs_destination; /* a target is told which address the client dialled */
    bool accept_proxy;
    bool on_pty;
    bool redials; /* without a listener: whenever its connection has ended */
    /* Checks. */
    const char *statuses; /* or NULL */
    struct word_list headers;
    int64_t repeat; /* may be FOREVER */
    usec hold;
    usec min_validity;
    bool any;
    bool closed;
    bool shuffles;
    bool is_like_nc; /* nc would take the command line: a check says no more than nc does */
};

#endif
