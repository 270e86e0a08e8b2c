/* A server's context: what it shows, and what it asks of clients. */
#include "layer/tls/internal.h"

static bool use_self_signed(struct tls_context *context, struct tls_shared *shared,
                            struct fault *fault)
{
    if ((shared->self_signed_cert == NULL && !tls_make_self_signed(shared)) ||
        !SSL_CTX_use_certificate(context->ssl, shared->self_signed_cert) ||
        !SSL_CTX_use_PrivateKey(context->ssl, shared->self_signed_key))
        return tls_explain_protocol(fault, ERR_peek_error());
    const struct tls_pin pin = tls_pin_of(shared->self_signed_cert);
    context->self_signed_pin = tls_pin_name(&pin);
    return true;
}

/* The path of the nth --cert or --key, or NULL. */
static const char *nth_file(const struct tls_own_files *own, bool is_key, size_t n)
{
    for (size_t i = 0; i < own->count; i++) {
        if (own->items[i].is_key == is_key && n-- == 0)
            return own->items[i].path;
    }
    return NULL;
}

/* The last --key between the nth --cert and the next. Those before the first count as its own. */
static const char *key_after(const struct tls_own_files *own, size_t n)
{
    const char *key = NULL;
    size_t certs = 0;

    for (size_t i = 0; i < own->count; i++) {
        if (!own->items[i].is_key)
            certs++;
        else if (certs == n + 1 || (certs == 0 && n == 0))
            key = own->items[i].path;
    }
    return key;
}

/* If there are as many keys as certificates, they pair up in order wherever they stand. */
static bool use_own_files(struct tls_context *context, const struct tls_own_files *own,
                          struct tls_store *store, struct fault *fault)
{
    size_t certs = 0;

    for (size_t i = 0; i < own->count; i++)
        certs += !own->items[i].is_key;
    for (size_t n = 0; n < certs; n++) {
        const char *key = 2 * certs == own->count ? nth_file(own, true, n) : key_after(own, n);

        if (!tls_add_identity(context, store, nth_file(own, false, n), key, fault))
            return false;
    }
    return true;
}

static bool require_client_certificates(struct tls_context *context, struct tls_store *store,
                                        const char *path, struct fault *fault)
{
    SSL_CTX_set_verify(context->ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                       tls_note_verdict);
    return tls_trust_path(context, store, path, fault);
}

/* Only a full handshake gets here. */
static int choose_certificate(SSL *ssl, void *data)
{
    struct tls_stream *tls = SSL_get_app_data(ssl);

    return tls_show_identity(tls, SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name)) &&
           tls_name_roots(tls);
}

struct tls_context *tls_server_context(const struct tls_options *options, struct tls_shared *shared,
                                       struct fault *fault)
{
    struct tls_context *context = tls_context_new(options, true, fault);

    if (context == NULL)
        return NULL;
    if (options->psk != NULL)
        return tls_context_keep_if(tls_load_psk(context, options->psk, shared, fault), context);
    tls_resume_as_server(context);
    SSL_CTX_set_mode(context->ssl, SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_cert_cb(context->ssl, choose_certificate, NULL);
    return tls_context_keep_if(
        (options->own.count > 0 ? use_own_files(context, &options->own, shared->store, fault)
                                : use_self_signed(context, shared, fault)) &&
            (options->client_ca == NULL ||
             require_client_certificates(context, shared->store, options->client_ca, fault)),
        context);
}
