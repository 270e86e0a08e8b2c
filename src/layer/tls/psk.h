/* A shared key in place of certificates: TLS 1.3's external PSK, with an ephemeral key exchange. */
#ifndef LAYER_TLS_PSK_H
#define LAYER_TLS_PSK_H

#include <errno.h>
#include <string.h>

#include "layer/tls/tls.h"

/* What a client calls its key unless a keyring says otherwise. */
#define TLS_PSK_IDENTITY "aerelay"

/* Characters in a key's file, without the white space around them. */
enum { TLS_PSK_MIN = 32, TLS_PSK_MAX = 512 };

/* The error in a fault that says that the peer has another key. */
enum { TLS_PSK_MISMATCH = EPERM };

struct tls_psk {
    size_t size;
    unsigned char bytes[TLS_PSK_MAX];
};

/* Chooses the key of one handshake. */
struct tls_keyring {
    /* A client is asked with its own identity, and a server with the client's, which is not
     * authenticated yet. A server that answers NULL fails as it would with a wrong key. */
    const struct tls_psk *(*find)(struct tls_keyring *keyring, struct bytes identity);
    const char *identity;    /* of a client */
    const char *server_name; /* for a client to send; or NULL */
};

/* Pairs of hex digits stand for their bytes, and any other text for itself. */
bool tls_psk_read(struct tls_psk *psk, const char *path, struct tls_shared *shared,
                  struct fault *fault);

/* A context whose streams each get a keyring, and whose peers must speak this ALPN protocol. The
 * name is borrowed. Its streams take a bare EOF for an end: the protocol must mark its own. */
struct tls_context *tls_keyring_context(bool is_server, const char *protocol, struct fault *fault);

/* Before the handshake of such a stream, for which the keyring is borrowed. False when memory is
 * short. */
bool tls_use_keyring(struct stream *stream, struct tls_keyring *keyring);

/* Not in constant time: both keys are our own. */
static inline bool tls_psk_equal(const struct tls_psk *a, const struct tls_psk *b)
{
    return a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0;
}

#endif
