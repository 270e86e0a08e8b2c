/* What a handshake has shown of the peer. */
#include "layer/tls/internal.h"

static const X509 *first_to_expire(const X509 *a, const X509 *b)
{
    return tls_expiry_of(b) < tls_expiry_of(a) ? b : a;
}

/* Of several issuers, such as an old and a renewed one, this is the one that lasts longest. */
static X509 *find_issuer(const STACK_OF(X509) * sent, X509 *cert)
{
    X509 *found = NULL;

    for (int i = 0; i < sk_X509_num(sent); i++) {
        X509 *other = sk_X509_value(sent, i);

        if (X509_check_issued(other, cert) == X509_V_OK &&
            (found == NULL || tls_expiry_of(other) > tls_expiry_of(found)))
            found = other;
    }
    return found;
}

/* Nothing was verified, so the chain is followed by its names; the rest of what was sent is left
 * out. The depth is limited since the names may lead in a circle. */
static const X509 *first_to_expire_of_sent(const SSL *ssl)
{
    enum { DEPTH_MAX = 10 };
    X509 *cert = SSL_get0_peer_certificate(ssl);
    const X509 *first = cert;

    for (int depth = 0; cert != NULL && depth < DEPTH_MAX; depth++) {
        X509 *issuer = find_issuer(SSL_get_peer_cert_chain(ssl), cert);

        first = first_to_expire(first, cert);
        cert = issuer != cert ? issuer : NULL;
    }
    return first;
}

/* The certificate that ends the chain's validity, after a full handshake. NULL if there is none. */
static const X509 *first_to_expire_of_peer(const struct tls_stream *tls)
{
    const STACK_OF(X509) *verified = SSL_get0_verified_chain(tls->ssl);
    const X509 *first = SSL_get0_peer_certificate(tls->ssl);

    if (first == NULL || tls->context->pin.is_set)
        return first;
    if (sk_X509_num(verified) <= 0)
        return first_to_expire_of_sent(tls->ssl);
    for (int i = 1; i < sk_X509_num(verified); i++)
        first = first_to_expire(first, sk_X509_value(verified, i));
    return first;
}

usec tls_peer_expiry(const struct tls_stream *tls)
{
    if (SSL_session_reused(tls->ssl))
        return tls_session_expiry(SSL_get_session(tls->ssl));
    const X509 *first = first_to_expire_of_peer(tls);
    return first != NULL ? tls_expiry_of(first) : FOREVER;
}

bool tls_time_left(struct stream *stream, usec *left)
{
    const usec expiry = tls_peer_expiry(tls_layer_of(stream));

    if (expiry == FOREVER)
        return false;
    *left = expiry - clock_read(CLOCK_REALTIME);
    return true;
}
