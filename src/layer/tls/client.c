/* A client's context: whom it trusts, and what it asks for. */
#include "layer/tls/internal.h"

#include <string.h>

#include "util/ip.h"

enum { ALPN_MAX = 512 };

static int verify_pin(X509_STORE_CTX *store, void *data)
{
    const struct tls_stream *tls = tls_being_verified(store);
    const struct tls_pin shown = tls_pin_of(X509_STORE_CTX_get0_cert(store));
    struct fault reason;

    if (shown.is_set && memcmp(shown.sha256, tls->context->pin.sha256, TLS_PIN_SIZE) == 0)
        return 1;
    X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
    fault_record(&reason, STATUS_TLS, 0, "the certificate doesn't match the pin: its own is %s",
                 tls_pin_name(&shown).text);
    return tls_reject(tls, &reason);
}

static int skip_verification(X509_STORE_CTX *store, void *data)
{
    return 1;
}

static bool set_verification(struct tls_context *context, const struct tls_options *options,
                             struct tls_shared *shared, struct fault *fault)
{
    X509_VERIFY_PARAM *parameters = SSL_CTX_get0_param(context->ssl);

    SSL_CTX_set_verify(context->ssl, SSL_VERIFY_PEER, tls_note_verdict);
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
    return options->ca != NULL ? tls_trust_path(context, shared->store, options->ca, fault)
                               : tls_trust_system(context, shared, fault);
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

bool tls_offer_protocols(SSL_CTX *ssl, const char *list, struct fault *fault)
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

static int answer_certificate_request(SSL *ssl, void *data)
{
    struct tls_stream *tls = SSL_get_app_data(ssl);

    tls->was_asked_for_certificate = true;
    return tls_show_identity(tls, NULL);
}

struct tls_context *tls_client_context(const struct tls_options *options, const char *host,
                                       bool resumes, struct tls_shared *shared, struct fault *fault)
{
    struct tls_context *context = tls_context_new(options, false, fault);

    if (context == NULL)
        return NULL;
    set_name(context, options->server_name != NULL ? options->server_name : host);
    SSL_CTX_set_cert_cb(context->ssl, answer_certificate_request, NULL);
    if (resumes && options->psk == NULL)
        tls_resume_as_client(context);
    return tls_context_keep_if(
        (options->alpn == NULL || tls_offer_protocols(context->ssl, options->alpn, fault)) &&
            (options->psk != NULL ? tls_load_psk(context, options->psk, shared, fault)
                                  : set_verification(context, options, shared, fault)) &&
            (options->client_cert == NULL ||
             tls_add_identity(context, shared->store, options->client_cert, options->client_key,
                              fault)),
        context);
}
