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

static bool require_client_certificates(struct tls_context *context, const char *path,
                                        struct fault *fault)
{
    if (!tls_trust_file(context, path, fault))
        return false;
    STACK_OF(X509_NAME) *names = tls_roots_subjects(context->roots);
    if (names == NULL)
        return tls_explain_file(fault, "CA certificate", path);
    SSL_CTX_set_client_CA_list(context->ssl, names);
    SSL_CTX_set_verify(context->ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
                       tls_note_verdict);
    return true;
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
    return tls_context_keep_if(
        (options->cert != NULL ? tls_load_identity(context, options->cert, options->key, fault)
                               : use_self_signed(context, shared, fault)) &&
            (options->client_ca == NULL ||
             require_client_certificates(context, options->client_ca, fault)),
        context);
}
