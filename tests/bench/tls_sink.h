/* A TLS 1.3 server that counts what it is sent from the records' sizes, without decrypting. */
#ifndef BENCH_TLS_SINK_H
#define BENCH_TLS_SINK_H

#include "end.h"
#include "tls_wire.h"

#include <openssl/ssl.h>

struct tls_sink {
    SSL *session;
    uint8_t header[TLS_HEADER];
    size_t header_size;
    size_t body_left;
};

/* `pem` is a file with the certificate and its key. */
void tls_sink_init(struct tls_sink *sink, const char *pem);
/* Blocks until the handshake on `fd` is done. */
void tls_sink_accept(struct tls_sink *sink, int fd);
/* Like end_receive, but counts plaintext. False at EOF or at close_notify, which is taken to be a
 * record of an alert's size after `expected` bytes. */
bool tls_sink_receive(struct tls_sink *sink, struct end *end, uint64_t expected);

#endif
