/* The trusted certificates. OpenSSL's store starts out empty, and gets all those of a subject just
 * before verification first asks for it. Which of them to use remains OpenSSL's choice.
 *
 * The order is that of OpenSSL's default paths: the bundle, and only for a subject that it lacks,
 * the first hashed directory that has it. */
#include "layer/tls/bundle.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "layer/tls/ca_files.h"

/* OpenSSL 4 added const to the callbacks' types. */
#if OPENSSL_VERSION_MAJOR >= 4
#define CONST_SINCE_4 const
#else
#define CONST_SINCE_4
#endif

enum { APP_DATA = 0 };

struct tls_roots {
    struct material material;
    X509_STORE *store;
    char *directories;    /* separated by colons, or NULL */
    pthread_mutex_t lock; /* held while adding, so that no thread sees only part of a subject */
    struct bundle bundle;
    STACK_OF(X509_NAME) * subjects; /* the distinct ones, for a server to name */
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

static void destroy(struct material *material)
{
    struct tls_roots *roots = CONTAINER_OF(material, struct tls_roots, material);

    sk_X509_NAME_pop_free(roots->subjects, X509_NAME_free);
    X509_STORE_free(roots->store);
    free(roots->directories);
    pthread_mutex_destroy(&roots->lock);
    bundle_clear(&roots->bundle);
    free(roots);
}

void tls_roots_release(struct tls_roots *roots)
{
    if (roots != NULL)
        material_release(&roots->material);
}

static struct tls_roots *new_roots(void)
{
    struct tls_roots *roots = calloc(1, sizeof *roots);

    if (roots == NULL)
        return NULL;
    roots->material = (struct material){1, destroy};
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
    context->system_roots = shared->system_roots;
    atomic_fetch_add(&context->system_roots->material.references, 1);
    SSL_CTX_set1_cert_store(context->ssl, context->system_roots->store);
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

/* NULL if a certificate can't be parsed. */
static STACK_OF(X509_NAME) * subjects_of(const struct tls_roots *roots)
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

static struct material *load_roots(const struct loading *loading)
{
    const struct credential *files = loading->credential;
    struct tls_roots *roots = new_roots();

    if (roots == NULL) {
        fault_record(loading->fault, STATUS_REFUSED, ENOMEM, "can't load CA certificates");
        return NULL;
    }
    if (ca_files_read(loading, &roots->bundle)) {
        roots->subjects = files->is_server ? subjects_of(roots) : NULL;
        if (!files->is_server || roots->subjects != NULL)
            return &roots->material;
        tls_explain_form(loading->fault, "CA certificate", files->path);
    }
    tls_roots_release(roots);
    return NULL;
}

/* Whatever the path holds is trusted as it is, also an intermediate or a server's own. */
bool tls_trust_path(struct tls_context *context, struct tls_store *store, const char *path,
                    struct fault *fault)
{
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context->ssl), X509_V_FLAG_PARTIAL_CHAIN);
    context->trusted = store_credential(store, context, load_roots, path, NULL, fault);
    return context->trusted != NULL;
}

/* The context's own store is empty, so a connection that doesn't get these trusts nobody. A client
 * also completes its own chain from them. */
void tls_use_roots(struct tls_stream *tls)
{
    if (tls->context->trusted == NULL)
        return;
    struct material *material = credential_material(tls->context->trusted);
    tls->roots = CONTAINER_OF(material, struct tls_roots, material);
    SSL_set1_verify_cert_store(tls->ssl, tls->roots->store);
    SSL_set1_chain_cert_store(tls->ssl, tls->roots->store);
}

bool tls_name_roots(struct tls_stream *tls)
{
    if (tls->roots == NULL)
        return true;
    STACK_OF(X509_NAME) *names = SSL_dup_CA_list(tls->roots->subjects);
    SSL_set_client_CA_list(tls->ssl, names);
    return names != NULL;
}
