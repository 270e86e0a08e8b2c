/* What the files of this folder share. */
#ifndef LAYER_TLS_INTERNAL_H
#define LAYER_TLS_INTERNAL_H

#define OPENSSL_NO_DEPRECATED

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "layer/tls/tls.h"
#include "util/address.h"

struct tls_pin_name {
    char text[sizeof "sha256:" + 2 * TLS_PIN_SIZE];
};

struct tls_context {
    SSL_CTX *ssl;
    BIO_METHOD *bio_method;
    bool is_server;
    bool accepts_bare_eof;
    bool sends_name;
    char name[ADDRESS_HOST_SIZE];
    struct tls_pin pin;
    struct tls_pin_name self_signed_pin;
    pthread_mutex_t lock; /* guards the session */
    SSL_SESSION *session;
};

/* Ciphertext between OpenSSL and the inner stream. Many records cross in one system call. */
struct tls_bio {
    struct stream *inner;
    struct pool *pool;
    struct buffer *in;
    struct buffer *out;
    size_t may_receive;    /* bytes; spent by one read of the inner stream */
    struct io_result stop; /* why OpenSSL was last told to try again */
};

struct tls_stream {
    struct stream stream;
    struct tls_context *context;
    SSL *ssl;
    struct tls_bio bio;
    struct fault *verdict;   /* during a handshake step: where verification gives its reason */
    struct io_result ending; /* of the input, once it is known; IO_DONE until then */
    unsigned long ssl_error;
    size_t close_notify_size; /* bytes of close_notify in the send queue */
    bool was_asked_for_certificate;
    bool owes_ticket;
};

/* bio.c */
BIO_METHOD *tls_bio_method(void);
struct io_result tls_bio_flush(struct tls_bio *bio);

/* context.c: a new reference to a session to resume, or NULL. */
SSL_SESSION *tls_context_session(struct tls_context *context);

/* certificate.c */
bool tls_make_self_signed(struct tls_shared *shared);
struct tls_pin tls_pin_of(const X509 *cert);
struct tls_pin_name tls_pin_name(const struct tls_pin *pin);
void tls_add_name(struct text *text, const X509_NAME *name);
void tls_add_date(struct text *text, const ASN1_TIME *date);
void tls_add_host_names(struct text *text, const X509 *cert);

/* explain.c: each fills the fault and is false. */
bool tls_explain_file(struct fault *fault, const char *what, const char *path);
bool tls_explain_verification(struct fault *fault, X509_STORE_CTX *store,
                              const struct tls_context *context);
bool tls_explain_protocol(struct fault *fault, unsigned long error);

#endif
