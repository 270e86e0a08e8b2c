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

bool tls_is_valid_for(struct stream *stream, usec duration, struct fault *fault)
{
    const struct tls_stream *tls = tls_layer_of(stream);
    usec left = 0;

    if (!tls_time_left(stream, &left))
        return FAIL(fault, STATUS_TLS, "the peer showed no certificate");
    if (left > duration)
        return true;
    if (SSL_session_reused(tls->ssl)) /* the session has kept only the time */
        return FAIL(fault, STATUS_TLS, "a certificate in the chain expires within %s",
                    text_duration(duration).text);
    const X509 *first = first_to_expire_of_peer(tls);
    fault_record(fault, STATUS_TLS, 0, "the %scertificate ",
                 first == SSL_get0_peer_certificate(tls->ssl) ? "" : "issuing ");
    struct text text = fault_text(fault);
    tls_add_name(&text, X509_get_subject_name(first));
    text_add(&text, " %s on ", left > 0 ? "expires" : "expired");
    tls_add_date(&text, X509_get0_notAfter(first));
    if (left > 0)
        text_add(&text, ", within %s", text_duration(duration).text);
    return false;
}

void tls_describe(struct stream *stream, struct text *text)
{
    const SSL *ssl = tls_layer_of(stream)->ssl;
    const X509 *cert = SSL_get0_peer_certificate(ssl);
    const unsigned char *protocol = NULL;
    unsigned length = 0;

    text_add(text, "%s, cipher %s%s", SSL_get_version(ssl), SSL_get_cipher_name(ssl),
             tls_layer_of(stream)->context->needs_psk ? ", shared key"
             : SSL_session_reused(ssl)                ? ", resumed"
                                                      : "");
    SSL_get0_alpn_selected(ssl, &protocol, &length);
    if (length > 0) {
        text_add(text, ", ALPN ");
        text_add_bytes(text, protocol, length);
    }
    if (cert == NULL)
        return;
    text_add(text, ", subject ");
    tls_add_name(text, X509_get_subject_name(cert));
    text_add(text, ", expires ");
    tls_add_date(text, X509_get0_notAfter(cert));
}
