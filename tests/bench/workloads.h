/* The workloads. `relay` is the contender's address and `backend` the one it forwards to, on which
 * the load listens; both are IPV4:PORT or a path. Each function returns after the last burst. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "load.h"

/* Lasting connections: `bulk` that send one way (`pace` bytes for each second of the burst, or all
 * they can), and `pings` that exchange messages of `size` bytes. Without `backend` the contender
 * echoes. Work is round trips if there are pings, else bytes. */
void streams_run(struct load *load);

/* Each burst opens `count` more connections, makes one round trip of `size` bytes on each and
 * leaves them open. */
void idle_run(struct load *load);

/* `count` clients at a time connect, send `size` bytes, and read as many and then EOF. Without
 * `backend` the contender answers. With `hello`, that is what they send. Work is connections. */
void churn_run(struct load *load);

/* `count` clients at a time make a full TLS 1.3 handshake. Work is those that reach `backend`. */
void handshakes_run(struct load *load);

/* `flows` UDP clients, `active` at a time, each with `window` datagrams of `size` bytes in flight;
 * with `segment`, a run of them is sent by one UDP_SEGMENT message. Work is round trips;
 * with `one_way`, it is the datagrams that reach the back end. */
void datagrams_run(struct load *load);

/* The other side of one transfer of `size` bytes by a client that connects to `backend`, which is
 * the source if `download` is set and else the sink, under TLS if `pem` names a certificate and
 * key. `pipe` is the descriptor of the far end of the client's stdin or stdout, if that is a pipe.
 */
void transfer_run(struct load *load);

/* No load but a contender: the least that a relay from `relay` to `backend` can do. */
void bare_relay_run(struct load *load);

#endif
