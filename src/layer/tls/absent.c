/* Stands in for the rest of this folder in a build without OpenSSL. No context can be made, so
 * nothing that takes one, or a TLS stream, is ever called. */
#include "layer/tls/psk.h"

#include <stdlib.h>

const char *tls_library(void)
{
    return "none";
}

struct tls_store {
    char unused;
};

struct tls_store *tls_store_open(struct tls_shared *shared, struct tls_passphrases passphrases)
{
    return malloc(sizeof(struct tls_store));
}

bool tls_store_watch(struct tls_store *store, struct log *log, struct fault *fault)
{
    return true;
}

void tls_store_close(struct tls_store *store)
{
    free(store);
}

void tls_shared_refresh(struct tls_shared *shared)
{
}

void tls_shared_destroy(struct tls_shared *shared)
{
}

struct tls_context *tls_server_context(const struct tls_options *options, struct tls_shared *shared,
                                       struct fault *fault)
{
    fault_record(fault, STATUS_TLS, 0, "this build has no TLS: it was built without OpenSSL");
    return NULL;
}

struct tls_context *tls_client_context(const struct tls_options *options, const char *host,
                                       bool resumes, struct tls_shared *shared, struct fault *fault)
{
    return tls_server_context(options, shared, fault);
}

void tls_context_free(struct tls_context *context)
{
}

const char *tls_self_signed_pin(const struct tls_context *context)
{
    return NULL;
}

bool tls_own_chain_is_current(const struct tls_context *context, struct fault *fault)
{
    return true;
}

bool tls_own_certificate(const struct tls_context *context, size_t index,
                         struct tls_own_certificate *certificate)
{
    return false;
}

void tls_defer_verdict(struct stream *stream, struct fault *distrust)
{
}

bool tls_wrap(struct stream **stream, struct tls_context *context, struct pool *pool)
{
    return false;
}

enum io_state tls_handshake(struct stream *stream, struct fault *fault)
{
    return IO_ERROR;
}

bool tls_was_asked_for_certificate(struct stream *stream)
{
    return false;
}

void tls_describe(struct stream *stream, struct text *text)
{
}

bool tls_time_left(struct stream *stream, usec *left)
{
    return false;
}

bool tls_is_valid_for(struct stream *stream, usec duration, struct fault *fault)
{
    return false;
}

bool tls_psk_read(struct tls_psk *psk, const char *path, struct tls_shared *shared,
                  struct fault *fault)
{
    return tls_server_context(NULL, shared, fault) != NULL;
}

struct tls_context *tls_keyring_context(bool is_server, const char *protocol, struct fault *fault)
{
    return tls_server_context(NULL, NULL, fault);
}

bool tls_use_keyring(struct stream *stream, struct tls_keyring *keyring)
{
    return false;
}
