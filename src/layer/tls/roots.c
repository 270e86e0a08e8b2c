/* The trusted certificates. OpenSSL's store starts out empty, and gets all those of a subject just
 * before verification first asks for it. Which of them to use remains OpenSSL's choice.
 *
 * The order is that of OpenSSL's default paths: the bundle, and only for a subject that it lacks,
 * the first hashed directory that has it. */
#include "layer/tls/bundle.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* OpenSSL 4 added const to the callbacks' types. */
#if OPENSSL_VERSION_MAJOR >= 4
#define CONST_SINCE_4 const
#else
#define CONST_SINCE_4
#endif

enum { APP_DATA = 0 };

struct tls_roots {
    atomic_uint references;
    X509_STORE *store;
    char *directories;    /* separated by colons, or NULL */
    pthread_mutex_t lock; /* held while adding, so that no thread sees only part of a subject */
    struct bundle bundle;
};

static void add_entry(X509_STORE *store, struct bundle_entry *entry)
{
    X509 *cert = bundle_parse(entry);

    entry->is_in_store = cert != NULL && X509_STORE_add_cert(store, cert);
    X509_free(cert);
}

static void add_from_bundle(struct tls_roots *roots, const X509_NAME *subject)
{
    const uint32_t key = bundle_key_of(subject);

    for (size_t i = 0; i < roots->bundle.count; i++) {
        struct bundle_entry *entry = &roots->bundle.entries[i];

        if (entry->subject_key == key && !entry->is_in_store)
            add_entry(roots->store, entry);
    }
}

/* The files of a subject are HASH.0, HASH.1 and so on, as `openssl rehash` names them. */
static void add_from_directory(X509_STORE *store, struct bytes directory, const X509_NAME *subject)
{
    const unsigned long hash = X509_NAME_hash_ex(subject, NULL, NULL, NULL);

    for (int number = 0;; number++) {
        char path[PATH_MAX];
        struct text text = text_on(path, sizeof path);
        struct bundle file = {0};

        text_add_bytes(&text, directory.data, directory.size);
        text_add(&text, "/%08lx.%d", hash, number);
        if (text.length + 1 == sizeof path || !bundle_read(&file, path))
            return;
        for (size_t i = 0; i < file.count; i++)
            add_entry(store, &file.entries[i]);
        bundle_clear(&file);
    }
}

static bool store_has(CONST_SINCE_4 X509_STORE_CTX *verification, const X509_NAME *subject)
{
    STACK_OF(X509) *found = X509_STORE_CTX_get1_certs(verification, subject);
    const int count = sk_X509_num(found);

    sk_X509_pop_free(found, X509_free);
    return count > 0;
}

static void add_subject(CONST_SINCE_4 X509_STORE_CTX *verification, const X509_NAME *subject)
{
    struct tls_roots *roots =
        X509_STORE_get_ex_data(X509_STORE_CTX_get0_store(verification), APP_DATA);
    const char *rest = roots->directories;

    pthread_mutex_lock(&roots->lock);
    add_from_bundle(roots, subject);
    while (rest != NULL && *rest != '\0' && !store_has(verification, subject)) {
        const struct bytes directory = {rest, strcspn(rest, ":")};

        if (directory.size > 0)
            add_from_directory(roots->store, directory, subject);
        rest += directory.size + strspn(rest + directory.size, ":");
    }
    pthread_mutex_unlock(&roots->lock);
    ERR_clear_error(); /* a missing file is no failure of the handshake */
}

static int get_issuer(X509 **issuer, X509_STORE_CTX *verification, CONST_SINCE_4 X509 *cert)
{
    add_subject(verification, X509_get_issuer_name(cert));
    return X509_STORE_CTX_get1_issuer(issuer, verification, cert);
}

static STACK_OF(X509) *
    get_certs(CONST_SINCE_4 X509_STORE_CTX *verification, const X509_NAME *subject)
{
    add_subject(verification, subject);
    return X509_STORE_CTX_get1_certs(verification, subject);
}

void tls_roots_release(struct tls_roots *roots)
{
    if (roots == NULL || atomic_fetch_sub(&roots->references, 1) > 1)
        return;
    X509_STORE_free(roots->store);
    free(roots->directories);
    pthread_mutex_destroy(&roots->lock);
    bundle_clear(&roots->bundle);
    free(roots);
}

static struct tls_roots *new_roots(void)
{
    struct tls_roots *roots = calloc(1, sizeof *roots);

    if (roots == NULL)
        return NULL;
    atomic_init(&roots->references, 1);
    pthread_mutex_init(&roots->lock, NULL);
    roots->store = X509_STORE_new();
    if (roots->store == NULL || !X509_STORE_set_ex_data(roots->store, APP_DATA, roots)) {
        tls_roots_release(roots);
        return NULL;
    }
    X509_STORE_set_get_issuer(roots->store, get_issuer);
    X509_STORE_set_lookup_certs(roots->store, get_certs);
    return roots;
}

/* Whatever the file holds is trusted as it is, also an intermediate or a server's own. */
bool tls_trust_file(struct tls_context *context, const char *path, struct fault *fault)
{
    context->roots = new_roots();
    if (context->roots == NULL)
        return FAIL_MEMORY(fault);
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context->ssl), X509_V_FLAG_PARTIAL_CHAIN);
    SSL_CTX_set1_cert_store(context->ssl, context->roots->store);
    return bundle_read(&context->roots->bundle, path) ||
           tls_explain_file(fault, "CA certificate", path);
}

/* Like OpenSSL, this doesn't let the caller of a set-user-ID program choose its roots. */
static const char *setting(const char *variable, const char *otherwise)
{
    const char *value = OPENSSL_issetugid() ? NULL : getenv(variable);

    return value != NULL ? value : otherwise;
}

/* A system may well lack the bundle or the directory. */
static struct tls_roots *read_system_roots(void)
{
    struct tls_roots *roots = new_roots();

    if (roots == NULL)
        return NULL;
    roots->directories =
        strdup(setting(X509_get_default_cert_dir_env(), X509_get_default_cert_dir()));
    if (roots->directories == NULL) {
        tls_roots_release(roots);
        return NULL;
    }
    bundle_read(&roots->bundle,
                setting(X509_get_default_cert_file_env(), X509_get_default_cert_file()));
    ERR_clear_error();
    return roots;
}

bool tls_trust_system(struct tls_context *context, struct tls_shared *shared, struct fault *fault)
{
    if (shared->system_roots == NULL)
        shared->system_roots = read_system_roots();
    if (shared->system_roots == NULL)
        return FAIL_MEMORY(fault);
    context->roots = shared->system_roots;
    atomic_fetch_add(&context->roots->references, 1);
    SSL_CTX_set1_cert_store(context->ssl, context->roots->store);
    return true;
}

static bool add_distinct(STACK_OF(X509_NAME) * names, const X509_NAME *name)
{
    for (int i = 0; i < sk_X509_NAME_num(names); i++) {
        if (X509_NAME_cmp(sk_X509_NAME_value(names, i), name) == 0)
            return true;
    }
    X509_NAME *copy = X509_NAME_dup(name);
    if (copy != NULL && sk_X509_NAME_push(names, copy) > 0)
        return true;
    X509_NAME_free(copy);
    return false;
}

STACK_OF(X509_NAME) * tls_roots_subjects(const struct tls_roots *roots)
{
    STACK_OF(X509_NAME) *names = sk_X509_NAME_new_null();

    for (size_t i = 0; names != NULL && i < roots->bundle.count; i++) {
        X509 *cert = bundle_parse(&roots->bundle.entries[i]);

        if (cert == NULL || !add_distinct(names, X509_get_subject_name(cert))) {
            sk_X509_NAME_pop_free(names, X509_NAME_free);
            names = NULL;
        }
        X509_free(cert);
    }
    return names;
}
