/* TLS as a layer around another stream. Without OpenSSL, making a context fails and says so.
 * OpenSSL is not loaded until the first context is made. */
#ifndef LAYER_TLS_TLS_H
#define LAYER_TLS_TLS_H

#include "io/stream.h"

#define TLS_PASSPHRASE_VARIABLE "AERELAY_KEY_PASSWORD"

enum { TLS_PIN_SIZE = 32, TLS_PASSPHRASE_SIZE = 1024 };

struct tls_pin {
    bool is_set;
    unsigned char sha256[TLS_PIN_SIZE];
};

/* Every --cert and --key, in the order given. */
struct tls_own_files {
    struct tls_own_file {
        const char *path;
        bool is_key;
    } * items;
    size_t count;
};

struct tls_options {
    /* Connecting. */
    const char *ca;
    const char *server_name;
    const char *client_cert;
    const char *client_key;
    const char *alpn; /* separated by commas */
    struct tls_pin pin;
    bool insecure;
    /* Listening. */
    struct tls_own_files own;
    const char *client_ca;
    /* Both. */
    const char *psk; /* the file of a shared key, which replaces all certificates */
    bool accepts_bare_eof;
};

/* What is dear to make and the same for all contexts: what files hold, the system's roots, and the
 * throwaway certificate. Starts out zeroed, and needs a store; one thread at a time. */
struct tls_shared {
    struct tls_store *store;
    struct tls_roots *system_roots;
    void *self_signed_cert;
    void *self_signed_key;
};

/* The settings of one listener or target. Threads may share it; it must outlive its streams. */
struct tls_context;

/* "OpenSSL 3.0.13 30 Jan 2024", or words that start with "none". */
const char *tls_library(void);

struct tls_passphrases {
    const char *given; /* or NULL; it must last as long as the process */
    /* Asks the user for that of a file. */
    bool (*ask)(const char *path, char *text, size_t size);
};

struct log;

/* Gives `shared` its store of certificates, keys and CAs. The caller closes the store, even if
 * another thread still has `shared`. NULL when memory is short. */
struct tls_store *tls_store_open(struct tls_shared *shared, struct tls_passphrases passphrases);

/* From now until the store is closed, contexts follow changes to their files, and say so in the
 * log. Nobody is asked for a passphrase any more. */
bool tls_store_watch(struct tls_store *store, struct log *log, struct fault *fault);
void tls_store_close(struct tls_store *store);

/* Has all files but pipes read again for the next context. The throwaway certificate keeps its
 * pin. */
void tls_shared_refresh(struct tls_shared *shared);
void tls_shared_destroy(struct tls_shared *shared);

/* `host` is the name or address to verify unless the options give one. With `resumes`, later
 * connections reuse a session of an earlier one, and so skip verification, until a
 * certificate of either side expires. */
struct tls_context *tls_client_context(const struct tls_options *options, const char *host,
                                       bool resumes, struct tls_shared *shared,
                                       struct fault *fault);
struct tls_context *tls_server_context(const struct tls_options *options, struct tls_shared *shared,
                                       struct fault *fault);
void tls_context_free(struct tls_context *context);

/* "sha256:HEX" if the context serves a throwaway certificate, else NULL. */
const char *tls_self_signed_pin(const struct tls_context *context);

/* False, with the file and the date, if a certificate in the context's own chain (--cert or
 * --client-cert) has expired or is not valid yet. */
bool tls_own_chain_is_current(const struct tls_context *context, struct fault *fault);

struct tls_own_certificate {
    const char *path; /* of --cert or --client-cert; it lives as long as the context */
    usec expiry;      /* the earliest in the chain, since 1970 */
};

/* The chains that the context shows now, by their index from 0. False past the last one. */
bool tls_own_certificate(const struct tls_context *context, size_t index,
                         struct tls_own_certificate *certificate);

/* False when memory is short, with *stream unchanged. */
bool tls_wrap(struct stream **stream, struct tls_context *context, struct pool *pool);

/* The rest takes a stream whose outermost layer is TLS. */

/* Before a client's handshake, which then goes on although the server's certificate is rejected.
 * The first reason goes to *distrust, which must be clear. The caller must send no secret, and fail
 * in the end if there is a reason. NULL changes nothing. */
void tls_defer_verdict(struct stream *stream, struct fault *distrust);

/* Repeat while it wants to read or write. IO_ERROR fills the fault. */
enum io_state tls_handshake(struct stream *stream, struct fault *fault);

/* A TLS 1.3 server that asked may still refuse the answer after the handshake seemed done. */
bool tls_was_asked_for_certificate(struct stream *stream);

/* Adds version, cipher, and the subject and expiry of the peer's certificate. */
void tls_describe(struct stream *stream, struct text *text);

/* The time until the first certificate of the peer's chain expires, which is negative if one has.
 * False if the peer showed none. The chain is the verified one, root included; with `insecure`,
 * the peer's certificate and the issuers that it sent; with a pin, the pinned certificate alone. */
bool tls_time_left(struct stream *stream, usec *left);

/* False, naming the certificate and its date, if one in that chain expires within that time. */
bool tls_is_valid_for(struct stream *stream, usec duration, struct fault *fault);

#endif
