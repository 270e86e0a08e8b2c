/* TLS 1.3 at the level of its records (RFC 8446), for loads that must cost far less than a real
 * peer would. Nothing here is secure. */
#ifndef BENCH_TLS_WIRE_H
#define BENCH_TLS_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TLS_HEADER = 5,
    TLS_TAG = 16,
    TLS_OVERHEAD = 1 + TLS_TAG, /* in an encrypted record's body: the inner type and the tag */
    TLS_ALERT = 2,
    TLS_HELLO_RECORD = 117,
    TLS_FINISHED_RECORD = TLS_HEADER + 4 + 32 + TLS_OVERHEAD,
    TLS_MAX_FLIGHT = 8192,
};

/* The same for every connection. Its X25519 share is the curve's base point, so the shared secret
 * is the server's own share: the server does all its usual work and the client no curve arithmetic.
 */
extern const uint8_t tls_client_hello[TLS_HELLO_RECORD];

size_t tls_body_size(const uint8_t *header);

/* Makes the client's Finished from what the server has answered to tls_client_hello, without
 * looking at the certificate. False if the server's flight is still incomplete. */
bool tls_finish(const uint8_t *flight, size_t size, uint8_t record[TLS_FINISHED_RECORD]);

#endif
