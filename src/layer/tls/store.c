/* The credentials of the process, found by their files. */
#include "layer/tls/store.h"

#include <stdlib.h>
#include <string.h>

struct tls_store *tls_store_open(struct tls_shared *shared, struct tls_passphrases passphrases)
{
    struct tls_store *store = calloc(1, sizeof *store);

    if (store == NULL)
        return NULL;
    atomic_init(&store->references, 2);
    pthread_mutex_init(&store->lock, NULL);
    store->passphrases = passphrases;
    shared->store = store;
    return store;
}

void tls_store_close(struct tls_store *store)
{
    pthread_mutex_lock(&store->lock);
    store->log = NULL;
    pthread_mutex_unlock(&store->lock);
    store_release(store);
}

void store_release(struct tls_store *store)
{
    if (atomic_fetch_sub(&store->references, 1) > 1)
        return;
    while (store->arrivals != NULL) {
        struct credential *credential = store->arrivals;

        store->arrivals = credential->next_watched;
        credential_release(credential);
    }
    source_forget_pipes(store);
    decode_forget_passphrases(store);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

void store_forget_files(struct tls_store *store)
{
    for (size_t i = 0; store->index != NULL && i < STORE_BUCKETS; i++) {
        while (store->index[i] != NULL) {
            struct credential *credential = store->index[i];

            store->index[i] = credential->next_in_index;
            credential_release(credential);
        }
    }
    free(store->index);
    store->index = NULL;
}

static bool is_same_path(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

/* The stamp comes first, so that a change during the read is noticed later. */
static bool load_first(struct tls_store *store, struct credential *credential, struct fault *fault)
{
    credential->loaded_stamp = credential_stamp(credential, store);
    credential->refused_stamp = credential->loaded_stamp;
    credential->material = credential->load(&(struct loading){store, credential, true, fault});
    return credential->material != NULL && watch_add(store, credential, fault);
}

struct credential *store_credential(struct tls_store *store, const struct tls_context *context,
                                    credential_loader *load, const char *path, const char *key_path,
                                    struct fault *fault)
{
    if (store->index == NULL)
        store->index = calloc(STORE_BUCKETS, sizeof(struct credential *));
    if (store->index == NULL) {
        fault_record(fault, STATUS_REFUSED, 0, "out of memory");
        return NULL;
    }
    struct credential **bucket = &store->index[OPENSSL_LH_strhash(path) % STORE_BUCKETS];
    struct credential *found = *bucket;

    while (found != NULL &&
           !(found->load == load && found->is_server == context->is_server &&
             is_same_path(found->path, path) && is_same_path(found->key_path, key_path)))
        found = found->next_in_index;
    if (found == NULL) {
        found = credential_new(context, load, path, key_path);
        if (!(found != NULL ? load_first(store, found, fault) : FAIL_MEMORY(fault))) {
            credential_release(found);
            return NULL;
        }
        found->next_in_index = *bucket;
        *bucket = found;
    }
    atomic_fetch_add(&found->references, 1);
    return found;
}
