/* How certificates, keys and CAs get from their files to a handshake. */
#ifndef LAYER_TLS_STORE_H
#define LAYER_TLS_STORE_H

#include <stdatomic.h>

#include "layer/tls/internal.h"

enum { STORE_BUCKETS = 1024 };

struct tls_store {
    atomic_uint references;
    struct tls_passphrases passphrases;
    struct typed_passphrase *typed; /* grows only before the watch begins */
    struct credential **index;      /* of one load of the rules, and for its thread; or NULL */
    pthread_mutex_t lock;           /* guards the rest, and is never held over a read */
    struct pipe_contents *pipes;
    struct credential *arrivals; /* which the watcher has not taken yet */
    struct log *log;             /* set from the beginning of the watch to its end */
    bool has_watcher;
};

/* What was made of a credential's files at one time. It is shared, and never changes. */
struct material {
    atomic_uint references;
    void (*destroy)(struct material *material);
};

/* One attempt to load a credential. */
struct loading {
    struct tls_store *store;
    const struct credential *credential;
    bool may_wait; /* for a pipe */
    struct fault *fault;
};

/* New material, or NULL with the fault filled. */
typedef struct material *credential_loader(const struct loading *loading);

/* A chain with its key, or trusted certificates, as their files now have them. All rules that name
 * the same files share one. */
struct credential {
    atomic_uint references;
    credential_loader *load;
    char *path;
    char *key_path; /* NULL unless the key has a file of its own */
    bool is_server;
    SSL_CTX *policy; /* judges whether a key is strong enough */
    struct credential *next_in_index;
    atomic_uint changes;
    pthread_mutex_t lock; /* guards the pointer below */
    struct material *material;
    /* The watcher's. */
    struct credential *next_watched;
    uint64_t loaded_stamp;
    uint64_t seen_stamp;
    uint64_t refused_stamp;
    bool lacked_resources; /* when it was refused, so it is tried again */
};

/* store.c */
void store_release(struct tls_store *store);
/* Has all files read again for the next contexts. */
void store_forget_files(struct tls_store *store);
/* A new reference, or NULL. Reads the files unless this load of the rules has done so already. */
struct credential *store_credential(struct tls_store *store, const struct tls_context *context,
                                    credential_loader *load, const char *path, const char *key_path,
                                    struct fault *fault);

/* credential.c */
/* It has no material yet. NULL when memory is short. */
struct credential *credential_new(const struct tls_context *context, credential_loader *load,
                                  const char *path, const char *key_path);
void credential_release(struct credential *credential);
/* A new reference to the current material. */
struct material *credential_material(struct credential *credential);
/* Takes over the reference. */
void credential_replace(struct credential *credential, struct material *material);
/* A number that changes whenever one of its files does. */
uint64_t credential_stamp(const struct credential *credential, struct tls_store *store);
void material_release(struct material *material);

/* watch.c: takes a reference, and keeps it until it is the last. False if no thread can start. */
bool watch_add(struct tls_store *store, struct credential *credential, struct fault *fault);

/* source.c */
/* The whole file, for the caller to free. What is no regular file is read once, and remembered.
 * `what` is for the fault. */
BUF_MEM *source_read(const struct loading *loading, const char *what, const char *path);
/* Calls `visit` with each file that is named as by `openssl rehash`, until it is false. False then,
 * and with errno set if the directory can't be listed. */
bool source_each_hashed(const char *directory, bool (*visit)(const char *path, void *data),
                        void *data);
uint64_t source_stamp(struct tls_store *store, const char *path);
void source_forget_pipes(struct tls_store *store);

/* decode.c */
enum { WANT_CERTS = 1, WANT_KEY = 2 };

/* Starts out zeroed. What a file doesn't hold stays NULL. */
struct decoded {
    STACK_OF(X509) * certs; /* the key's own comes first */
    EVP_PKEY *key;
};

bool decode_is_pem(const BUF_MEM *bytes);
/* Takes PEM, DER or PKCS#12. False if it is encrypted and can't be opened. */
bool decode(const struct loading *loading, const char *path, const BUF_MEM *bytes, unsigned wants,
            struct decoded *decoded);
void decoded_clear(struct decoded *decoded);
void decode_forget_passphrases(struct tls_store *store);

/* key_pair.c */
struct key_pair {
    struct material material;
    X509 *cert;
    STACK_OF(X509) * issuers; /* NULL if there are none */
    EVP_PKEY *key;
    usec expiry;  /* the earliest in the chain, since 1970 */
    char **names; /* of hosts; at least one, which may be empty */
    size_t name_count;
};

struct material *key_pair_load(const struct loading *loading);
/* Replaces the connection's certificate of the same key type. */
bool key_pair_use(const struct key_pair *pair, SSL *ssl);

#endif
