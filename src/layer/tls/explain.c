/* OpenSSL's errors in a user's words. */
#include "layer/tls/internal.h"

#include "util/list.h"

#define NOT_TLS "the peer doesn't speak TLS"
#define NO_COMMON_VERSION "no TLS version in common with the peer (1.2 is the oldest we accept)"
#define REFUSED "the peer refused our certificate"

/* The reason for an alert from the peer. OpenSSL's own names for these differ among versions. */
#define ALERT(description) (SSL_AD_REASON_OFFSET + (description))

static const struct {
    int reason;
    const char *words;
} protocol_errors[] = {
    {SSL_R_WRONG_VERSION_NUMBER, NOT_TLS},
    {SSL_R_PACKET_LENGTH_TOO_LONG, NOT_TLS},
    {SSL_R_UNKNOWN_PROTOCOL, NOT_TLS},
    {SSL_R_HTTP_REQUEST, NOT_TLS " (it sent plain HTTP)"},
    {SSL_R_HTTPS_PROXY_REQUEST, NOT_TLS " (it sent plain HTTP)"},
    {SSL_R_UNSUPPORTED_PROTOCOL, NO_COMMON_VERSION},
    {SSL_R_VERSION_TOO_LOW, NO_COMMON_VERSION},
    {ALERT(SSL_AD_PROTOCOL_VERSION), NO_COMMON_VERSION},
    {SSL_R_NO_SHARED_CIPHER, "no TLS cipher in common with the peer"},
    {SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE, "the client sent no certificate"},
    {ALERT(SSL_AD_CERTIFICATE_REQUIRED),
     "the server requires a client certificate (--client-cert)"},
    {ALERT(SSL_AD_HANDSHAKE_FAILURE),
     "the peer refused the TLS handshake (no cipher in common, or it wants a client certificate)"},
    {ALERT(SSL_AD_UNKNOWN_CA), REFUSED ": unknown issuer"},
    {ALERT(SSL_AD_CERTIFICATE_EXPIRED), REFUSED ": expired"},
    {ALERT(SSL_AD_BAD_CERTIFICATE), REFUSED},
    {ALERT(SSL_AD_CERTIFICATE_UNKNOWN), REFUSED},
    {ALERT(SSL_AD_UNSUPPORTED_CERTIFICATE), REFUSED},
    {ALERT(SSL_AD_NO_APPLICATION_PROTOCOL), "the server speaks none of the --alpn protocols"},
    {SSL_R_DECRYPTION_FAILED_OR_BAD_RECORD_MAC, "a TLS record was damaged on its way"},
};

static const char *reason_of(unsigned long error)
{
    const char *reason = ERR_reason_error_string(error);

    return reason != NULL ? reason : "unknown error";
}

bool tls_explain_protocol(struct fault *fault, unsigned long error)
{
    for (size_t i = 0; i < COUNT(protocol_errors); i++) {
        if (ERR_GET_LIB(error) == ERR_LIB_SSL && ERR_GET_REASON(error) == protocol_errors[i].reason)
            return FAIL(fault, STATUS_TLS, "%s", protocol_errors[i].words);
    }
    return FAIL(fault, STATUS_TLS, "TLS failed: %s", reason_of(error));
}

bool tls_explain_form(struct fault *fault, const char *what, const char *path)
{
    return FAIL(fault, STATUS_TLS, "%s holds no %s in PEM, DER or PKCS#12 form, or is damaged",
                path, what);
}

bool tls_explain_unusable(struct fault *fault, const char *what, const char *path)
{
    return FAIL(fault, STATUS_TLS, "can't use the %s in %s: %s", what, path,
                reason_of(ERR_peek_error()));
}

static void add_verification_error(struct text *text, int error, const X509 *cert,
                                   const struct tls_context *context)
{
    switch (error) {
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
        tls_add_bad_date(text, cert, error == X509_V_ERR_CERT_HAS_EXPIRED);
        break;
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        text_add(text, "has the wrong name: it is not for %s but for ", context->name);
        tls_add_host_names(text, cert);
        break;
    case X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT:
    case X509_V_ERR_SELF_SIGNED_CERT_IN_CHAIN:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT:
    case X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY:
    case X509_V_ERR_UNABLE_TO_VERIFY_LEAF_SIGNATURE:
        text_add(text, "%shas an unknown issuer, ",
                 error == X509_V_ERR_DEPTH_ZERO_SELF_SIGNED_CERT ? "is self-signed and " : "");
        tls_add_name(text, X509_get_issuer_name(cert));
        text_add(text, " (see %s)", context->is_server ? "--client-ca" : "--ca and --pin");
        break;
    default:
        text_add(text, "is not accepted: %s", X509_verify_cert_error_string(error));
    }
}

bool tls_explain_verification(struct fault *fault, X509_STORE_CTX *store,
                              const struct tls_context *context)
{
    const X509 *cert = X509_STORE_CTX_get_current_cert(store);
    char words[400];
    struct text text = text_on(words, sizeof words);

    add_verification_error(&text, X509_STORE_CTX_get_error(store),
                           cert != NULL ? cert : X509_STORE_CTX_get0_cert(store), context);
    return FAIL(fault, STATUS_TLS, "%s %s",
                X509_STORE_CTX_get_error_depth(store) > 0 ? "a certificate in the chain"
                                                          : "the certificate",
                words);
}
