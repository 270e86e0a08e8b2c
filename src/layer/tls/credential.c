/* A credential's material, which one thread replaces while others use it. */
#include "layer/tls/store.h"

#include <stdlib.h>
#include <string.h>

struct credential *credential_new(const struct tls_context *context, credential_loader *load,
                                  const char *path, const char *key_path)
{
    struct credential *credential = calloc(1, sizeof *credential);

    if (credential == NULL)
        return NULL;
    atomic_init(&credential->references, 1);
    pthread_mutex_init(&credential->lock, NULL);
    credential->load = load;
    credential->is_server = context->is_server;
    credential->path = strdup(path);
    credential->key_path = key_path != NULL ? strdup(key_path) : NULL;
    if (credential->path == NULL || (key_path != NULL && credential->key_path == NULL) ||
        !SSL_CTX_up_ref(context->ssl)) {
        credential_release(credential);
        return NULL;
    }
    credential->policy = context->ssl;
    return credential;
}

void credential_release(struct credential *credential)
{
    if (credential == NULL || atomic_fetch_sub(&credential->references, 1) > 1)
        return;
    material_release(credential->material);
    SSL_CTX_free(credential->policy);
    pthread_mutex_destroy(&credential->lock);
    free(credential->path);
    free(credential->key_path);
    free(credential);
}

struct material *credential_material(struct credential *credential)
{
    pthread_mutex_lock(&credential->lock);
    struct material *material = credential->material;
    atomic_fetch_add(&material->references, 1);
    pthread_mutex_unlock(&credential->lock);
    return material;
}

/* The count changes after the material, and a handshake reads it before. So a session never passes
 * for newer than what it was made with. */
void credential_replace(struct credential *credential, struct material *material)
{
    pthread_mutex_lock(&credential->lock);
    struct material *previous = credential->material;
    credential->material = material;
    atomic_fetch_add(&credential->changes, 1);
    pthread_mutex_unlock(&credential->lock);
    material_release(previous);
}

uint64_t credential_stamp(const struct credential *credential, struct tls_store *store)
{
    return source_stamp(store, credential->path) +
           (credential->key_path != NULL ? 3 * source_stamp(store, credential->key_path) : 0);
}

void material_release(struct material *material)
{
    if (material != NULL && atomic_fetch_sub(&material->references, 1) == 1)
        material->destroy(material);
}
