/* What the files of this folder share. */
#ifndef LAYER_TLS_INTERNAL_H
#define LAYER_TLS_INTERNAL_H

#include "layer/tls/library.h"
#include "layer/tls/psk.h"
#include "util/address.h"
#include "util/list.h"

struct tls_pin_name {
    char text[sizeof "sha256:" + 2 * TLS_PIN_SIZE];
};

struct tls_context {
    SSL_CTX *ssl;
    struct tls_roots *system_roots; /* NULL unless it trusts them */
    struct credential *trusted;     /* of --ca or --client-ca, or NULL */
    struct credential **own;        /* of each --cert, or of --client-cert */
    size_t own_count;
    BIO_METHOD *bio_method;
    struct tls_psk *psk;  /* NULL without --psk */
    const char *protocol; /* that the peer must speak, or NULL */
    bool needs_psk;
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
    struct tls_roots *roots; /* the context's trusted ones when the stream began, or NULL */
    usec own_expiry;         /* the earliest in the chain that it showed, since 1970, or FOREVER */
    unsigned file_changes;   /* the context's count when the stream began */
    struct tls_bio bio;
    struct tls_keyring *keyring; /* for the handshake, in place of the context's key; or NULL */
    struct fault *verdict;       /* during a handshake step: where verification gives its reason */
    struct fault *distrust;      /* where a deferred verdict goes; or NULL */
    struct io_result ending;     /* of the input, once it is known; IO_DONE until then */
    unsigned long ssl_error;
    size_t close_notify_size; /* bytes of close_notify in the send queue */
    bool was_asked_for_certificate;
    bool owes_ticket;
};

/* stream.c: the TLS layer of a stream that has one. */
struct tls_stream *tls_layer_of(struct stream *stream);

/* bio.c */
BIO_METHOD *tls_bio_method(void);
struct io_result tls_bio_flush(struct tls_bio *bio);

/* context.c */
struct tls_context *tls_context_new(const struct tls_options *options, bool is_server,
                                    struct fault *fault);
/* Returns the context if it is ready; else frees it and returns NULL. */
struct tls_context *tls_context_keep_if(bool ready, struct tls_context *context);
/* How often its certificates and CAs have changed. */
unsigned tls_context_file_changes(const struct tls_context *context);
struct tls_stream *tls_being_verified(X509_STORE_CTX *store);
/* OpenSSL's verify callback: it gives the stream the reason for a refusal. */
int tls_note_verdict(int passed, X509_STORE_CTX *store);
/* Takes the reason to reject a certificate. Returns whether the handshake goes on all the same. */
bool tls_reject(const struct tls_stream *tls, const struct fault *reason);

/* file.c */
/* Opens a file for reading, close-on-exec. NULL leaves the cause in OpenSSL's error queue. */
BIO *tls_open_file(const char *path);
/* After a failed read of a PEM block: true, with the queue cleared, if there was none left. */
bool tls_pem_has_ended(void);

/* identity.c */
/* `key` is NULL if the key is in the certificate's file. */
bool tls_add_identity(struct tls_context *context, struct tls_store *store, const char *cert,
                      const char *key, struct fault *fault);
/* Gives the connection the context's current chains for that name, which may be NULL. */
bool tls_show_identity(struct tls_stream *tls, const char *name);

/* client.c: the list is separated by commas. */
bool tls_offer_protocols(SSL_CTX *ssl, const char *list, struct fault *fault);

/* psk.c */
bool tls_load_psk(struct tls_context *context, const char *path, struct tls_shared *shared,
                  struct fault *fault);
/* After the handshake: whether it used the key, and agreed on the context's protocol. */
bool tls_psk_is_proven(const struct tls_stream *tls, struct fault *fault);
bool tls_explain_psk(struct fault *fault, const struct tls_context *context, unsigned long error);

/* roots.c */
/* The path is a file or a hashed directory. */
bool tls_trust_path(struct tls_context *context, struct tls_store *store, const char *path,
                    struct fault *fault);
bool tls_trust_system(struct tls_context *context, struct tls_shared *shared, struct fault *fault);
/* Has the connection trust what the context's path holds now. */
void tls_use_roots(struct tls_stream *tls);
/* Has a server tell its client which issuers it trusts. */
bool tls_name_roots(struct tls_stream *tls);
void tls_roots_release(struct tls_roots *roots);

/* resume.c */
void tls_resume_as_client(struct tls_context *context);
void tls_resume_as_server(struct tls_context *context);
/* A new reference to a session to resume, or NULL. */
SSL_SESSION *tls_context_session(struct tls_context *context);
/* The earliest expiry of the peer's chain in the full handshake that the session goes back to. */
usec tls_session_expiry(SSL_SESSION *session);

/* peer.c: the earliest expiry of the peer's chain, since 1970, or FOREVER if it showed none. */
usec tls_peer_expiry(const struct tls_stream *tls);

/* certificate.c */
bool tls_make_self_signed(struct tls_shared *shared);
struct tls_pin tls_pin_of(const X509 *cert);
struct tls_pin_name tls_pin_name(const struct tls_pin *pin);
/* Since 1970. A date that is malformed counts as long past. */
usec tls_time_of(const ASN1_TIME *date);
usec tls_expiry_of(const X509 *cert);
void tls_add_name(struct text *text, const X509_NAME *name);
void tls_add_date(struct text *text, const ASN1_TIME *date);
/* "expired on DATE", or else "is not valid before DATE". */
void tls_add_bad_date(struct text *text, const X509 *cert, bool has_expired);
void tls_add_host_names(struct text *text, const X509 *cert);

/* explain.c: each fills the fault and is false. */
bool tls_explain_form(struct fault *fault, const char *what, const char *path);
bool tls_explain_unusable(struct fault *fault, const char *what, const char *path);
bool tls_explain_verification(struct fault *fault, X509_STORE_CTX *store,
                              const struct tls_context *context);
bool tls_explain_protocol(struct fault *fault, unsigned long error);

#endif
