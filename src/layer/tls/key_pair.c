/* One certificate chain with its key, read from files and found fit for use. */
#include "layer/tls/store.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "util/array.h"

static void destroy(struct material *material)
{
    struct key_pair *pair = CONTAINER_OF(material, struct key_pair, material);

    X509_free(pair->cert);
    sk_X509_pop_free(pair->issuers, X509_free);
    EVP_PKEY_free(pair->key);
    for (size_t i = 0; i < pair->name_count; i++)
        free(pair->names[i]);
    free(pair->names);
    free(pair);
}

bool key_pair_use(const struct key_pair *pair, SSL *ssl)
{
    return SSL_use_cert_and_key(ssl, pair->cert, pair->key, pair->issuers, 1) == 1;
}

static void take_chain(struct key_pair *pair, struct decoded *decoded)
{
    pair->expiry = FOREVER;
    for (int i = 0; i < sk_X509_num(decoded->certs); i++)
        pair->expiry = usec_min(pair->expiry, tls_expiry_of(sk_X509_value(decoded->certs, i)));
    pair->cert = sk_X509_shift(decoded->certs);
    if (sk_X509_num(decoded->certs) > 0) {
        pair->issuers = decoded->certs;
        decoded->certs = NULL;
    }
}

static bool read_part(const struct loading *loading, const char *path, unsigned wants,
                      struct key_pair *pair)
{
    const char *what = (wants & WANT_CERTS) != 0 ? "certificate" : "private key";
    BUF_MEM *bytes = source_read(loading, what, path);
    struct decoded decoded = {0};
    const bool is_decoded = bytes != NULL && decode(loading, path, bytes, wants, &decoded);

    if ((wants & WANT_CERTS) != 0)
        take_chain(pair, &decoded);
    if ((wants & WANT_KEY) != 0) {
        pair->key = decoded.key;
        decoded.key = NULL;
    }
    decoded_clear(&decoded);
    BUF_MEM_free(bytes);
    return is_decoded && (pair->cert != NULL || tls_explain_form(loading->fault, what, path));
}

static bool read_files(const struct loading *loading, struct key_pair *pair)
{
    const struct credential *files = loading->credential;

    if (files->key_path != NULL)
        return read_part(loading, files->path, WANT_CERTS, pair) &&
               read_part(loading, files->key_path, WANT_KEY, pair) &&
               (pair->key != NULL ||
                tls_explain_form(loading->fault, "private key", files->key_path));
    return read_part(loading, files->path, WANT_CERTS | WANT_KEY, pair) &&
           (pair->key != NULL ||
            FAIL(loading->fault, STATUS_TLS, "%s holds no private key (see %s)", files->path,
                 files->is_server ? "--key" : "--client-key"));
}

/* What a handshake would refuse, such as a weak key, is refused now. */
static bool is_usable(const struct loading *loading, const struct key_pair *pair)
{
    const struct credential *files = loading->credential;

    if (!X509_check_private_key(pair->cert, pair->key))
        return FAIL(loading->fault, STATUS_TLS,
                    "the key in %s and the certificate in %s don't match",
                    files->key_path != NULL ? files->key_path : files->path, files->path);
    SSL *trial = SSL_new(files->policy);
    const bool is_accepted = trial != NULL && key_pair_use(pair, trial);
    SSL_free(trial);
    return is_accepted || tls_explain_unusable(loading->fault, "certificate", files->path);
}

static bool add_name(struct key_pair *pair, const ASN1_STRING *name)
{
    char **names = array_make_room(pair->names, pair->name_count, sizeof *names);

    if (names == NULL)
        return false;
    pair->names = names;
    names[pair->name_count] = name != NULL ? strndup((const char *)ASN1_STRING_get0_data(name),
                                                     (size_t)ASN1_STRING_length(name))
                                           : strdup("");
    return names[pair->name_count++] != NULL;
}

static const ASN1_STRING *common_name_of(const X509 *cert)
{
    const X509_NAME *subject = X509_get_subject_name(cert);
    const int index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);

    return index >= 0 ? X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)) : NULL;
}

/* As clients see it, the common name counts only in a certificate with no other. */
static bool list_names(struct key_pair *pair)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(pair->cert, NID_subject_alt_name, NULL, NULL);
    bool is_listed = true;

    for (int i = 0; is_listed && i < sk_GENERAL_NAME_num(names); i++) {
        int type = 0;
        const ASN1_STRING *name = GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names, i), &type);

        is_listed = type != GEN_DNS || add_name(pair, name);
    }
    GENERAL_NAMES_free(names);
    return is_listed && (pair->name_count > 0 || add_name(pair, common_name_of(pair->cert)));
}

struct material *key_pair_load(const struct loading *loading)
{
    struct key_pair *pair = calloc(1, sizeof *pair);

    if (pair == NULL) {
        fault_record(loading->fault, STATUS_REFUSED, ENOMEM, "can't load a certificate");
        return NULL;
    }
    pair->material = (struct material){1, destroy};
    if (read_files(loading, pair) && is_usable(loading, pair) &&
        (list_names(pair) || FAIL_MEMORY(loading->fault)))
        return &pair->material;
    destroy(&pair->material);
    return NULL;
}
