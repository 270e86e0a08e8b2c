#include "layer/tls/store.h"

#include <stdlib.h>
#include <string.h>

#include "util/bytes.h"

/* The key's file. */

static bool decode_hex(struct tls_psk *psk, struct bytes text)
{
    for (psk->size = 0; 2 * psk->size + 1 < text.size; psk->size++) {
        const int high = OPENSSL_hexchar2int((unsigned char)text.data[2 * psk->size]);
        const int low = OPENSSL_hexchar2int((unsigned char)text.data[2 * psk->size + 1]);

        if (high < 0 || low < 0)
            return false;
        psk->bytes[psk->size] = (unsigned char)(high << 4 | low);
    }
    return text.size % 2 == 0;
}

static bool parse_key(struct tls_psk *psk, struct bytes content, const char *path,
                      struct fault *fault)
{
    const struct bytes text = bytes_trim(content);

    if (text.size > TLS_PSK_MAX)
        return FAIL(fault, STATUS_TLS, "the shared key in %s has more than %d characters", path,
                    TLS_PSK_MAX);
    if (text.size < TLS_PSK_MIN)
        return FAIL(fault, STATUS_TLS,
                    "the shared key in %s has fewer than %d characters: make one with "
                    "'openssl rand -hex 32'",
                    path, TLS_PSK_MIN);
    if (!decode_hex(psk, text)) {
        memcpy(psk->bytes, text.data, text.size);
        psk->size = text.size;
    }
    return true;
}

bool tls_psk_read(struct tls_psk *psk, const char *path, struct tls_shared *shared,
                  struct fault *fault)
{
    if (!tls_load_library(fault))
        return false;
    const struct loading loading = {.store = shared->store, .may_wait = true, .fault = fault};
    BUF_MEM *content = source_read(&loading, "shared key", path);
    const bool is_valid =
        content != NULL &&
        parse_key(psk, (struct bytes){content->data, content->length}, path, fault);

    BUF_MEM_free(content);
    return is_valid;
}

/* The handshake. */

static const struct tls_psk *find_key(SSL *ssl, struct bytes identity)
{
    const struct tls_stream *tls = SSL_get_app_data(ssl);

    return tls->keyring != NULL ? tls->keyring->find(tls->keyring, identity) : tls->context->psk;
}

/* The cipher only names the key's hash, SHA-256. */
static SSL_SESSION *session_of(SSL *ssl, const struct tls_psk *psk)
{
    static const unsigned char aes_128_gcm_sha256[] = {0x13, 0x01};
    SSL_SESSION *session = SSL_SESSION_new();

    if (session != NULL && SSL_SESSION_set1_master_key(session, psk->bytes, psk->size) &&
        SSL_SESSION_set_cipher(session, SSL_CIPHER_find(ssl, aes_128_gcm_sha256)) &&
        SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION))
        return session;
    SSL_SESSION_free(session);
    return NULL;
}

static int offer_key(SSL *ssl, const EVP_MD *hash, const unsigned char **identity, size_t *size,
                     SSL_SESSION **session)
{
    const struct tls_stream *tls = SSL_get_app_data(ssl);
    const char *name = tls->keyring != NULL ? tls->keyring->identity : TLS_PSK_IDENTITY;

    *identity = (const unsigned char *)name;
    *size = strlen(name);
    *session = session_of(ssl, find_key(ssl, (struct bytes){name, *size}));
    return *session != NULL;
}

/* An unknown identity gets a random key, so that a stranger can't tell which ones exist. */
static int accept_key(SSL *ssl, const unsigned char *identity, size_t size, SSL_SESSION **session)
{
    const struct tls_psk *psk = find_key(ssl, (struct bytes){(const char *)identity, size});
    struct tls_psk decoy = {.size = TLS_PSK_MIN};

    if (psk == NULL && RAND_bytes(decoy.bytes, TLS_PSK_MIN) != 1)
        return 0;
    *session = session_of(ssl, psk != NULL ? psk : &decoy);
    return *session != NULL;
}

static int refuse_certificate(X509_STORE_CTX *store, void *data)
{
    const struct tls_stream *tls = tls_being_verified(store);

    X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
    return tls->verdict != NULL &&
           FAIL(tls->verdict, STATUS_TLS, "the server has a certificate, and not the shared key");
}

/* A server may only choose a cipher that goes with the key's hash. */
static bool keep_sha256_ciphers(SSL_CTX *ssl)
{
    const STACK_OF(SSL_CIPHER) *ciphers = SSL_CTX_get_ciphers(ssl);
    char buffer[512];
    struct text suites = text_on(buffer, sizeof buffer);

    for (int i = 0; i < sk_SSL_CIPHER_num(ciphers); i++) {
        const SSL_CIPHER *cipher = sk_SSL_CIPHER_value(ciphers, i);

        if (SSL_CIPHER_get_kx_nid(cipher) == NID_kx_any &&
            SSL_CIPHER_get_id(cipher) != TLS1_3_CK_AES_256_GCM_SHA384)
            text_add(&suites, "%s:", SSL_CIPHER_get_name(cipher));
    }
    return SSL_CTX_set_ciphersuites(ssl, buffer);
}

/* A server has no certificate to fall back to, and a client accepts none. No ticket is made. */
static bool require_psk(struct tls_context *context, struct fault *fault)
{
    SSL_CTX *ssl = context->ssl;

    context->needs_psk = true;
    SSL_CTX_clear_options(ssl, SSL_OP_ALLOW_NO_DHE_KEX);
    if (context->is_server) {
        SSL_CTX_set_num_tickets(ssl, 0);
        SSL_CTX_set_psk_find_session_callback(ssl, accept_key);
    } else {
        SSL_CTX_set_psk_use_session_callback(ssl, offer_key);
        SSL_CTX_set_verify(ssl, SSL_VERIFY_PEER, NULL);
        SSL_CTX_set_cert_verify_callback(ssl, refuse_certificate, NULL);
    }
    return (SSL_CTX_set_min_proto_version(ssl, TLS1_3_VERSION) && keep_sha256_ciphers(ssl)) ||
           tls_explain_protocol(fault, ERR_peek_error());
}

bool tls_load_psk(struct tls_context *context, const char *path, struct tls_shared *shared,
                  struct fault *fault)
{
    context->psk = malloc(sizeof *context->psk);
    if (context->psk == NULL)
        return FAIL_MEMORY(fault);
    return tls_psk_read(context->psk, path, shared, fault) && require_psk(context, fault);
}

/* Keyrings, and the protocol that their peers must speak. */

static bool refuse_protocol(struct fault *fault, const char *protocol, struct bytes offered)
{
    fault_record(fault, STATUS_TLS, 0, "the peer doesn't speak %s", protocol);
    struct text text = fault_text(fault);
    if (offered.size > 0) {
        text_add(&text, ", but ");
        text_add_printable(&text, offered.data, offered.size);
    }
    return false;
}

/* OpenSSL has checked that the list is well formed, and not empty. */
static int select_protocol(SSL *ssl, const unsigned char **selected, unsigned char *selected_size,
                           const unsigned char *list, unsigned size, void *data)
{
    const struct tls_stream *tls = SSL_get_app_data(ssl);
    const char *protocol = tls->context->protocol;

    for (unsigned at = 0; at < size; at += 1U + list[at]) {
        if (list[at] == strlen(protocol) && memcmp(list + at + 1, protocol, list[at]) == 0) {
            *selected = list + at + 1;
            *selected_size = list[at];
            return SSL_TLSEXT_ERR_OK;
        }
    }
    if (tls->verdict != NULL)
        refuse_protocol(tls->verdict, protocol, (struct bytes){(const char *)list + 1, list[0]});
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

struct tls_context *tls_keyring_context(bool is_server, const char *protocol, struct fault *fault)
{
    struct tls_context *context =
        tls_context_new(&(struct tls_options){.accepts_bare_eof = true}, is_server, fault);

    if (context == NULL)
        return NULL;
    context->protocol = protocol;
    if (is_server)
        SSL_CTX_set_alpn_select_cb(context->ssl, select_protocol, NULL);
    return tls_context_keep_if((is_server || tls_offer_protocols(context->ssl, protocol, fault)) &&
                                   require_psk(context, fault),
                               context);
}

bool tls_use_keyring(struct stream *stream, struct tls_keyring *keyring)
{
    struct tls_stream *tls = tls_layer_of(stream);
    char name[ADDRESS_HOST_SIZE];
    struct text text = text_on(name, sizeof name);

    tls->keyring = keyring;
    if (keyring->server_name == NULL)
        return true;
    text_add(&text, "%s", keyring->server_name);
    return SSL_set_tlsext_host_name(tls->ssl, name);
}

bool tls_psk_is_proven(const struct tls_stream *tls, struct fault *fault)
{
    const unsigned char *selected = NULL;
    unsigned size = 0;

    if (!SSL_session_reused(tls->ssl))
        return FAIL(fault, STATUS_TLS, "the peer has no shared key");
    SSL_get0_alpn_selected(tls->ssl, &selected, &size);
    return tls->context->protocol == NULL || size > 0 ||
           refuse_protocol(fault, tls->context->protocol, (struct bytes){"", 0});
}

bool tls_explain_psk(struct fault *fault, const struct tls_context *context, unsigned long error)
{
    switch (ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) : 0) {
    case SSL_R_BINDER_DOES_NOT_VERIFY:
    /* Which of these alerts says so depends on the server's version of OpenSSL. */
    case SSL_AD_REASON_OFFSET + SSL_AD_ILLEGAL_PARAMETER:
    case SSL_AD_REASON_OFFSET + SSL_AD_DECRYPT_ERROR:
        fault_record(fault, STATUS_TLS, 0, "the peer has another shared key (--psk)");
        fault->error = TLS_PSK_MISMATCH;
        return false;
    case SSL_R_NO_SHARED_CIPHER:
    case SSL_R_NO_SHARED_SIGNATURE_ALGORITHMS:
    case SSL_R_NO_SUITABLE_SIGNATURE_ALGORITHM:
    case SSL_AD_REASON_OFFSET + SSL_AD_HANDSHAKE_FAILURE:
        return FAIL(fault, STATUS_TLS, "the peer has no shared key (--psk)");
    case SSL_R_UNSUPPORTED_PROTOCOL:
    case SSL_AD_REASON_OFFSET + SSL_AD_PROTOCOL_VERSION:
        return FAIL(fault, STATUS_TLS, "the peer doesn't speak TLS 1.3, which --psk needs");
    case SSL_AD_REASON_OFFSET + SSL_AD_NO_APPLICATION_PROTOCOL:
        if (context->protocol != NULL)
            return refuse_protocol(fault, context->protocol, (struct bytes){"", 0});
        break;
    default:
        break;
    }
    return tls_explain_protocol(fault, error);
}
