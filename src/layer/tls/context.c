/* What the contexts of clients and servers have in common. */
#include "layer/tls/store.h"

#include <stdlib.h>

const char *tls_library(void)
{
    struct fault fault;

    return tls_load_library(&fault) ? OpenSSL_version(OPENSSL_VERSION)
                                    : "none (OpenSSL can't be loaded)";
}

void tls_shared_refresh(struct tls_shared *shared)
{
    tls_roots_release(shared->system_roots);
    shared->system_roots = NULL;
    if (shared->store != NULL)
        store_forget_files(shared->store);
}

void tls_shared_destroy(struct tls_shared *shared)
{
    tls_shared_refresh(shared);
    if (shared->store != NULL)
        store_release(shared->store);
    if (shared->self_signed_key != NULL) {
        X509_free(shared->self_signed_cert);
        EVP_PKEY_free(shared->self_signed_key);
    }
}

void tls_context_free(struct tls_context *context)
{
    if (context == NULL)
        return;
    SSL_SESSION_free(context->session);
    SSL_CTX_free(context->ssl);
    tls_roots_release(context->system_roots);
    credential_release(context->trusted);
    for (size_t i = 0; i < context->own_count; i++)
        credential_release(context->own[i]);
    free(context->own);
    BIO_meth_free(context->bio_method);
    pthread_mutex_destroy(&context->lock);
    if (context->psk != NULL)
        OPENSSL_cleanse(context->psk, sizeof *context->psk);
    free(context->psk);
    free(context);
}

const char *tls_self_signed_pin(const struct tls_context *context)
{
    return context->self_signed_pin.text[0] != '\0' ? context->self_signed_pin.text : NULL;
}

/* AES-128 is the fastest where the CPU has AES; a client without puts ChaCha20 first, and gets it.
 * Only the order changes: what the system's configuration forbids stays forbidden. */
static bool prefer_aes_128(SSL_CTX *ssl)
{
    const STACK_OF(SSL_CIPHER) *ciphers = SSL_CTX_get_ciphers(ssl);
    char buffer[512];
    struct text suites = text_on(buffer, sizeof buffer);

    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < sk_SSL_CIPHER_num(ciphers); i++) {
            const SSL_CIPHER *cipher = sk_SSL_CIPHER_value(ciphers, i);
            const bool is_favourite = SSL_CIPHER_get_id(cipher) == TLS1_3_CK_AES_128_GCM_SHA256;

            if (SSL_CIPHER_get_kx_nid(cipher) == NID_kx_any && is_favourite == (pass == 0))
                text_add(&suites, "%s%s", suites.length > 0 ? ":" : "",
                         SSL_CIPHER_get_name(cipher));
        }
    }
    return SSL_CTX_set_ciphersuites(ssl, buffer);
}

static bool set_common_policy(SSL_CTX *ssl)
{
    SSL_CTX_set_options(ssl, SSL_OP_NO_RENEGOTIATION | SSL_OP_CIPHER_SERVER_PREFERENCE |
                                 SSL_OP_PRIORITIZE_CHACHA);
    SSL_CTX_set_mode(ssl, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_session_cache_mode(ssl, SSL_SESS_CACHE_OFF);
    return prefer_aes_128(ssl) && (SSL_CTX_get_min_proto_version(ssl) > TLS1_2_VERSION ||
                                   SSL_CTX_set_min_proto_version(ssl, TLS1_2_VERSION));
}

struct tls_context *tls_context_new(const struct tls_options *options, bool is_server,
                                    struct fault *fault)
{
    if (!tls_load_library(fault))
        return NULL;
    struct tls_context *context = calloc(1, sizeof *context);

    if (context != NULL) {
        pthread_mutex_init(&context->lock, NULL);
        context->is_server = is_server;
        context->accepts_bare_eof = options->accepts_bare_eof;
        context->ssl = SSL_CTX_new(is_server ? TLS_server_method() : TLS_client_method());
        context->bio_method = tls_bio_method();
        if (context->ssl != NULL && context->bio_method != NULL && set_common_policy(context->ssl))
            return context;
    }
    tls_context_free(context);
    tls_explain_protocol(fault, ERR_peek_error());
    return NULL;
}

struct tls_context *tls_context_keep_if(bool ready, struct tls_context *context)
{
    ERR_clear_error();
    if (!ready)
        tls_context_free(context);
    return ready ? context : NULL;
}

unsigned tls_context_file_changes(const struct tls_context *context)
{
    unsigned changes = context->trusted != NULL ? atomic_load(&context->trusted->changes) : 0;

    for (size_t i = 0; i < context->own_count; i++)
        changes += atomic_load(&context->own[i]->changes);
    return changes;
}

struct tls_stream *tls_being_verified(X509_STORE_CTX *store)
{
    return SSL_get_app_data(
        X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()));
}

bool tls_reject(const struct tls_stream *tls, const struct fault *reason)
{
    struct fault *verdict = tls->distrust != NULL ? tls->distrust : tls->verdict;

    if (verdict != NULL && verdict->status == STATUS_OK)
        *verdict = *reason;
    return tls->distrust != NULL;
}

int tls_note_verdict(int passed, X509_STORE_CTX *store)
{
    const struct tls_stream *tls = tls_being_verified(store);
    struct fault reason;

    if (passed)
        return 1;
    tls_explain_verification(&reason, store, tls->context);
    return tls_reject(tls, &reason);
}
