#include "layer/tls/internal.h"

#include <stdlib.h>
#include <string.h>

#include "util/ip.h"

enum { ALPN_MAX = 512 };

const char *tls_library(void)
{
    return OpenSSL_version(OPENSSL_VERSION);
}

void tls_shared_refresh(struct tls_shared *shared)
{
    if (shared->system_roots != NULL)
        X509_STORE_free(shared->system_roots);
    shared->system_roots = NULL;
}

void tls_shared_destroy(struct tls_shared *shared)
{
    tls_shared_refresh(shared);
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
    BIO_meth_free(context->bio_method);
    pthread_mutex_destroy(&context->lock);
    free(context);
}

const char *tls_self_signed_pin(const struct tls_context *context)
{
    return context->self_signed_pin.text[0] != '\0' ? context->self_signed_pin.text : NULL;
}

/* Nobody is there to type a passphrase when a key is read again on SIGHUP. */
static int refuse_passphrase(char *buffer, int size, int writing, void *data)
{
    return -1;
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
    SSL_CTX_set_default_passwd_cb(ssl, refuse_passphrase);
    return prefer_aes_128(ssl) && (SSL_CTX_get_min_proto_version(ssl) > TLS1_2_VERSION ||
                                   SSL_CTX_set_min_proto_version(ssl, TLS1_2_VERSION));
}

static struct tls_context *new_context(const struct tls_options *options, bool is_server,
                                       struct fault *fault)
{
    struct tls_context *context = calloc(1, sizeof *context);

    /* A reload's thread may still be at work when the process exits. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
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

static struct tls_context *keep_if(bool ready, struct tls_context *context)
{
    ERR_clear_error();
    if (!ready)
        tls_context_free(context);
    return ready ? context : NULL;
}

/* A key of another type than the certificate's loads without complaint, hence the check. */
static bool load_identity(SSL_CTX *ssl, const char *cert, const char *key, struct fault *fault)
{
    if (!SSL_CTX_use_certificate_chain_file(ssl, cert))
        return tls_explain_file(fault, "certificate", cert);
    if (key == NULL)
        key = cert;
    if (SSL_CTX_use_PrivateKey_file(ssl, key, SSL_FILETYPE_PEM) && SSL_CTX_check_private_key(ssl))
        return true;
    const int reason = ERR_GET_REASON(ERR_peek_error());
    if (reason == X509_R_KEY_VALUES_MISMATCH || reason == X509_R_KEY_TYPE_MISMATCH ||
        reason == SSL_R_NO_CERTIFICATE_ASSIGNED)
        return FAIL(fault, STATUS_TLS, "the key in %s and the certificate in %s don't match", key,
                    cert);
    tls_explain_file(fault, "private key", key);
    struct text text = fault_text(fault);
    if (key == cert)
        text_add(&text, " (see %s)",
                 SSL_CTX_get_ssl_method(ssl) == TLS_server_method() ? "--key" : "--client-key");
    return false;
}

/* Whatever the file holds is trusted as it is, also an intermediate or a server's own. */
static bool load_authorities(SSL_CTX *ssl, const char *path, struct fault *fault)
{
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(ssl), X509_V_FLAG_PARTIAL_CHAIN);
    return SSL_CTX_load_verify_file(ssl, path) || tls_explain_file(fault, "CA certificate", path);
}

static struct tls_stream *stream_of(X509_STORE_CTX *store)
{
    return SSL_get_app_data(
        X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()));
}

static int note_verdict(int passed, X509_STORE_CTX *store)
{
    const struct tls_stream *tls = stream_of(store);

    if (!passed && tls->verdict != NULL)
        tls_explain_verification(tls->verdict, store, tls->context);
    return passed;
}

/* Connecting. */

static int verify_pin(X509_STORE_CTX *store, void *data)
{
    const struct tls_stream *tls = stream_of(store);
    const struct tls_pin shown = tls_pin_of(X509_STORE_CTX_get0_cert(store));

    if (shown.is_set && memcmp(shown.sha256, tls->context->pin.sha256, TLS_PIN_SIZE) == 0)
        return 1;
    X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
    return tls->verdict != NULL &&
           FAIL(tls->verdict, STATUS_TLS, "the certificate doesn't match the pin: its own is %s",
                tls_pin_name(&shown).text);
}

static int skip_verification(X509_STORE_CTX *store, void *data)
{
    return 1;
}

static bool use_system_roots(SSL_CTX *ssl, struct tls_shared *shared, struct fault *fault)
{
    if (shared->system_roots == NULL) {
        shared->system_roots = X509_STORE_new();
        if (shared->system_roots == NULL || !X509_STORE_set_default_paths(shared->system_roots))
            return FAIL_MEMORY(fault);
    }
    SSL_CTX_set1_cert_store(ssl, shared->system_roots);
    return true;
}

static bool set_verification(struct tls_context *context, const struct tls_options *options,
                             struct tls_shared *shared, struct fault *fault)
{
    X509_VERIFY_PARAM *parameters = SSL_CTX_get0_param(context->ssl);

    SSL_CTX_set_verify(context->ssl, SSL_VERIFY_PEER, note_verdict);
    context->pin = options->pin;
    if (options->insecure || options->pin.is_set) {
        SSL_CTX_set_cert_verify_callback(context->ssl,
                                         options->insecure ? skip_verification : verify_pin, NULL);
        return true;
    }
    X509_VERIFY_PARAM_set_hostflags(parameters, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    /* To OpenSSL an empty name means any, and one that starts with a dot any subdomain. */
    if (context->name[0] == '\0' || context->name[0] == '.' ||
        !(context->sends_name ? X509_VERIFY_PARAM_set1_host(parameters, context->name, 0)
                              : X509_VERIFY_PARAM_set1_ip_asc(parameters, context->name)))
        return FAIL(fault, STATUS_TLS, "can't verify a certificate for the name '%s'",
                    context->name);
    return options->ca != NULL ? load_authorities(context->ssl, options->ca, fault)
                               : use_system_roots(context->ssl, shared, fault);
}

/* Certificates and SNI know neither an address's zone nor a name's final dot. */
static void set_name(struct tls_context *context, const char *name)
{
    struct text text = text_on(context->name, sizeof context->name);
    size_t length = strcspn(name, "%");
    union ip ip;

    if (length > 0 && name[length - 1] == '.')
        length--;
    text_add_bytes(&text, name, length);
    context->sends_name = length > 0 && !ip_parse(&ip, context->name);
}

static bool set_alpn(SSL_CTX *ssl, const char *list, struct fault *fault)
{
    unsigned char wire[ALPN_MAX];
    unsigned used = 0;

    for (const char *name = list;; name++) {
        const size_t length = strcspn(name, ",");

        if (length == 0 || length > UINT8_MAX || used + 1 + length > sizeof wire)
            return FAIL_USAGE(fault, "--alpn: '%s' is not a list such as h2,http/1.1", list);
        wire[used] = (unsigned char)length;
        memcpy(wire + used + 1, name, length);
        used += 1U + wire[used];
        name += length;
        if (*name == '\0')
            return SSL_CTX_set_alpn_protos(ssl, wire, used) == 0 || FAIL_MEMORY(fault);
    }
}

static int note_certificate_request(SSL *ssl, void *data)
{
    struct tls_stream *tls = SSL_get_app_data(ssl);

    tls->was_asked_for_certificate = true;
    return 1;
}

/* Both directions copy the session, since OpenSSL spoils one when its connection is aborted. */
static int remember_session(SSL *ssl, SSL_SESSION *session)
{
    const struct tls_stream *tls = SSL_get_app_data(ssl);
    struct tls_context *context = tls->context;
    SSL_SESSION *copy = SSL_SESSION_dup(session);

    pthread_mutex_lock(&context->lock);
    SSL_SESSION *previous = context->session;
    context->session = copy;
    pthread_mutex_unlock(&context->lock);
    SSL_SESSION_free(previous);
    return 0;
}

SSL_SESSION *tls_context_session(struct tls_context *context)
{
    pthread_mutex_lock(&context->lock);
    SSL_SESSION *copy = context->session != NULL ? SSL_SESSION_dup(context->session) : NULL;
    pthread_mutex_unlock(&context->lock);
    return copy;
}

struct tls_context *tls_client_context(const struct tls_options *options, const char *host,
                                       bool resumes, struct tls_shared *shared, struct fault *fault)
{
    struct tls_context *context = new_context(options, false, fault);

    if (context == NULL)
        return NULL;
    set_name(context, options->server_name != NULL ? options->server_name : host);
    SSL_CTX_set_cert_cb(context->ssl, note_certificate_request, NULL);
    if (resumes) {
        SSL_CTX_set_session_cache_mode(context->ssl,
                                       SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
        SSL_CTX_sess_set_new_cb(context->ssl, remember_session);
    }
    return keep_if(
        (options->alpn == NULL || set_alpn(context->ssl, options->alpn, fault)) &&
            set_verification(context, options, shared, fault) &&
            (options->client_cert == NULL ||
             load_identity(context->ssl, options->client_cert, options->client_key, fault)),
        context);
}

/* Listening. */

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

static bool require_client_certificates(SSL_CTX *ssl, const char *path, struct fault *fault)
{
    if (!load_authorities(ssl, path, fault))
        return false;
    SSL_CTX_set_client_CA_list(ssl, SSL_load_client_CA_file(path));
    SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, note_verdict);
    return true;
}

/* Sessions live in tickets, under a key of this context's own: a reload voids them all. */
struct tls_context *tls_server_context(const struct tls_options *options, struct tls_shared *shared,
                                       struct fault *fault)
{
    static const unsigned char id[] = "aerelay";
    struct tls_context *context = new_context(options, true, fault);

    if (context == NULL)
        return NULL;
    SSL_CTX_set_session_id_context(context->ssl, id, sizeof id);
    SSL_CTX_set_num_tickets(context->ssl, 0); /* the stream sends one with its first data */
    SSL_CTX_set_mode(context->ssl, SSL_MODE_NO_AUTO_CHAIN);
    return keep_if((options->cert != NULL
                        ? load_identity(context->ssl, options->cert, options->key, fault)
                        : use_self_signed(context, shared, fault)) &&
                       (options->client_ca == NULL ||
                        require_client_certificates(context->ssl, options->client_ca, fault)),
                   context);
}
