/* Our own certificates, and which of them a peer is shown. */
#include "layer/tls/store.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "util/array.h"

enum match { MATCH_NONE, MATCH_WILDCARD, MATCH_EXACT };

bool tls_add_identity(struct tls_context *context, struct tls_store *store, const char *cert,
                      const char *key, struct fault *fault)
{
    struct credential **own =
        array_make_room(context->own, context->own_count, sizeof(struct credential *));

    if (own == NULL)
        return FAIL_MEMORY(fault);
    context->own = own;
    struct credential *added = store_credential(store, context, key_pair_load, cert, key, fault);
    if (added != NULL)
        own[context->own_count++] = added;
    return added != NULL;
}

/* A new reference. */
static struct key_pair *pair_at(const struct tls_context *context, size_t index)
{
    return CONTAINER_OF(credential_material(context->own[index]), struct key_pair, material);
}

static enum match match_of(const struct key_pair *pair, const char *name)
{
    const char *parent = strchr(name, '.');
    enum match match = MATCH_NONE;

    for (size_t i = 0; i < pair->name_count; i++) {
        const char *own = pair->names[i];

        if (strcasecmp(own, name) == 0)
            return MATCH_EXACT;
        if (own[0] == '*' && parent != NULL && parent != name && strcasecmp(own + 1, parent) == 0)
            match = MATCH_WILDCARD;
    }
    return match;
}

/* OpenSSL holds one chain for each key type, and picks one that the peer can use. The last that it
 * is given of a type stays, so the order is reversed. */
static bool show_best(struct tls_stream *tls, struct key_pair *const pairs[], const char *name)
{
    const size_t count = tls->context->own_count;
    enum match best = MATCH_NONE;

    for (size_t i = 0; name != NULL && i < count && best != MATCH_EXACT; i++) {
        const enum match match = match_of(pairs[i], name);

        best = match > best ? match : best;
    }
    if (best == MATCH_NONE) {
        name = pairs[0]->names[0];
        best = MATCH_EXACT;
    }
    for (size_t i = count; i-- > 0;) {
        if (match_of(pairs[i], name) != best)
            continue;
        if (!key_pair_use(pairs[i], tls->ssl))
            return false;
        tls->own_expiry = usec_min(tls->own_expiry, pairs[i]->expiry);
    }
    return true;
}

bool tls_show_identity(struct tls_stream *tls, const char *name)
{
    const size_t count = tls->context->own_count;

    if (count == 0)
        return true;
    struct key_pair **pairs = calloc(count, sizeof(struct key_pair *));
    if (pairs == NULL)
        return false;
    for (size_t i = 0; i < count; i++)
        pairs[i] = pair_at(tls->context, i);
    const bool is_shown = show_best(tls, pairs, name);
    for (size_t i = 0; i < count; i++)
        material_release(&pairs[i]->material);
    free(pairs);
    return is_shown;
}

static bool is_current(const X509 *cert, const char *path, struct fault *fault)
{
    const usec now = clock_read(CLOCK_REALTIME);
    const bool has_expired = now >= tls_expiry_of(cert);

    if (!has_expired && now >= tls_time_of(X509_get0_notBefore(cert)))
        return true;
    fault_record(fault, STATUS_TLS, 0, "the certificate ");
    struct text text = fault_text(fault);
    tls_add_name(&text, X509_get_subject_name(cert));
    text_add(&text, " in %s ", path);
    tls_add_bad_date(&text, cert, has_expired);
    return false;
}

bool tls_own_chain_is_current(const struct tls_context *context, struct fault *fault)
{
    bool current = true;

    for (size_t index = 0; current && index < context->own_count; index++) {
        struct key_pair *pair = pair_at(context, index);
        const char *path = context->own[index]->path;

        current = is_current(pair->cert, path, fault);
        for (int i = 0; current && i < sk_X509_num(pair->issuers); i++)
            current = is_current(sk_X509_value(pair->issuers, i), path, fault);
        material_release(&pair->material);
    }
    return current;
}

bool tls_own_certificate(const struct tls_context *context, size_t index,
                         struct tls_own_certificate *certificate)
{
    if (index >= context->own_count)
        return false;
    struct key_pair *pair = pair_at(context, index);
    *certificate = (struct tls_own_certificate){context->own[index]->path, pair->expiry};
    material_release(&pair->material);
    return true;
}
