/* Our own certificate chain and its key. */
#include "layer/tls/internal.h"

#include <string.h>

/* Nobody is there to type a passphrase when a key is read again on SIGHUP. */
static int refuse_passphrase(char *buffer, int size, int writing, void *data)
{
    return -1;
}

static bool read_chain(struct tls_context *context, BIO *file)
{
    X509 *cert = PEM_read_bio_X509_AUX(file, NULL, refuse_passphrase, NULL);
    bool is_usable = cert != NULL && SSL_CTX_use_certificate(context->ssl, cert);

    while (is_usable) {
        context->own_expiry = usec_min(context->own_expiry, tls_expiry_of(cert));
        X509_free(cert);
        cert = PEM_read_bio_X509(file, NULL, refuse_passphrase, NULL);
        if (cert == NULL)
            return tls_pem_has_ended();
        is_usable = SSL_CTX_add1_chain_cert(context->ssl, cert);
    }
    X509_free(cert);
    return false;
}

static bool load_chain(struct tls_context *context, const char *path)
{
    BIO *file = tls_open_file(path);
    const bool loaded = file != NULL && read_chain(context, file);

    BIO_free(file);
    return loaded;
}

/* A key of another type than the certificate's loads without complaint, hence the check. */
static bool load_key(SSL_CTX *ssl, const char *path)
{
    BIO *file = tls_open_file(path);
    EVP_PKEY *key =
        file != NULL ? PEM_read_bio_PrivateKey(file, NULL, refuse_passphrase, NULL) : NULL;
    const bool loaded =
        key != NULL && SSL_CTX_use_PrivateKey(ssl, key) && SSL_CTX_check_private_key(ssl);

    EVP_PKEY_free(key);
    BIO_free(file);
    return loaded;
}

bool tls_load_identity(struct tls_context *context, const char *cert, const char *key,
                       struct fault *fault)
{
    context->cert_path = strdup(cert);
    if (context->cert_path == NULL)
        return FAIL_MEMORY(fault);
    if (!load_chain(context, cert))
        return tls_explain_file(fault, "certificate", cert);
    if (key == NULL)
        key = cert;
    if (load_key(context->ssl, key))
        return true;
    const int reason = ERR_GET_REASON(ERR_peek_error());
    if (reason == X509_R_KEY_VALUES_MISMATCH || reason == X509_R_KEY_TYPE_MISMATCH ||
        reason == SSL_R_NO_CERTIFICATE_ASSIGNED)
        return FAIL(fault, STATUS_TLS, "the key in %s and the certificate in %s don't match", key,
                    cert);
    tls_explain_file(fault, "private key", key);
    struct text text = fault_text(fault);
    if (key == cert)
        text_add(&text, " (see %s)", context->is_server ? "--key" : "--client-key");
    return false;
}

static bool is_current(const X509 *cert, const char *path, struct fault *fault)
{
    const usec now = clock_read(CLOCK_REALTIME);
    const bool has_expired = now >= tls_expiry_of(cert);

    if (!has_expired && now >= tls_time_of(X509_get0_notBefore(cert)))
        return true;
    fault_record(fault, STATUS_TLS, 0, "the certificate ");
    struct text text = fault_text(fault);
    tls_add_name(&text, X509_get_subject_name(cert));
    text_add(&text, " in %s ", path);
    tls_add_bad_date(&text, cert, has_expired);
    return false;
}

bool tls_own_chain_is_current(const struct tls_context *context, struct fault *fault)
{
    STACK_OF(X509) *issuers = NULL;

    if (context->cert_path == NULL)
        return true;
    bool current = is_current(SSL_CTX_get0_certificate(context->ssl), context->cert_path, fault);
    SSL_CTX_get0_chain_certs(context->ssl, &issuers);
    for (int i = 0; current && i < sk_X509_num(issuers); i++)
        current = is_current(sk_X509_value(issuers, i), context->cert_path, fault);
    return current;
}

bool tls_own_certificate(const struct tls_context *context, size_t index,
                         struct tls_own_certificate *certificate)
{
    *certificate = (struct tls_own_certificate){context->cert_path, context->own_expiry};
    return index == 0 && context->cert_path != NULL;
}
