/* The certificates of a PEM file, unparsed. Parsing one takes OpenSSL 3.0 a fifth of a millisecond,
 * and a handshake needs one or two of the system's 150. */
#ifndef LAYER_TLS_BUNDLE_H
#define LAYER_TLS_BUNDLE_H

#include "layer/tls/internal.h"

struct bundle_entry {
    unsigned char *der;
    long size;
    uint32_t subject_key;
    bool has_trust_settings; /* a TRUSTED CERTIFICATE block */
    bool is_in_store;        /* for the bundle's owner */
};

/* Starts out zeroed. */
struct bundle {
    struct bundle_entry *entries;
    size_t count;
};

/* Fills an empty bundle, and skips blocks of other kinds. If the file can't be read, holds a
 * damaged block or no certificate, the bundle stays empty and the cause is in OpenSSL's queue. */
bool bundle_read(struct bundle *bundle, const char *path);

/* These add to a bundle, and may leave it with a part of what they were given. */
bool bundle_add_pem(struct bundle *bundle, BIO *file);
bool bundle_add_cert(struct bundle *bundle, const X509 *cert);

void bundle_clear(struct bundle *bundle);

/* A new certificate, or NULL. */
X509 *bundle_parse(const struct bundle_entry *entry);

/* Names that are equal to X509_NAME_cmp have the same key. Others seldom do. */
uint32_t bundle_key_of(const X509_NAME *name);

#endif
