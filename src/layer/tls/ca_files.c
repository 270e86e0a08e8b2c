#include "layer/tls/ca_files.h"

#include <errno.h>
#include <sys/stat.h>

#define WHAT "CA certificate"

struct directory_reader {
    struct loading loading;
    struct bundle *bundle;
    bool has_failed;
};

static bool add_pem(const BUF_MEM *bytes, struct bundle *bundle)
{
    BIO *file = BIO_new_mem_buf(bytes->data, (int)bytes->length);
    const bool is_added = file != NULL && bundle_add_pem(bundle, file);

    BIO_free(file);
    return is_added;
}

static bool add_certs(const STACK_OF(X509) * certs, struct bundle *bundle)
{
    for (int i = 0; i < sk_X509_num(certs); i++) {
        if (!bundle_add_cert(bundle, sk_X509_value(certs, i)))
            return false;
    }
    return sk_X509_num(certs) > 0;
}

static bool add_bytes(const struct loading *loading, const char *path, const BUF_MEM *bytes,
                      struct bundle *bundle)
{
    struct decoded decoded = {0};

    if (decode_is_pem(bytes))
        return add_pem(bytes, bundle) || tls_explain_form(loading->fault, WHAT, path);
    const bool is_added =
        decode(loading, path, bytes, WANT_CERTS, &decoded) &&
        (add_certs(decoded.certs, bundle) || tls_explain_form(loading->fault, WHAT, path));
    decoded_clear(&decoded);
    return is_added;
}

static bool add_file(const struct loading *loading, const char *path, struct bundle *bundle)
{
    BUF_MEM *bytes = source_read(loading, WHAT, path);
    const bool is_added = bytes != NULL && add_bytes(loading, path, bytes, bundle);

    BUF_MEM_free(bytes);
    return is_added;
}

/* A CA that has been deleted leaves its link dangling until the next rehash. */
static bool add_entry(const char *path, void *data)
{
    struct directory_reader *reader = data;
    struct stat status;

    if (stat(path, &status) != 0 && errno == ENOENT)
        return true;
    reader->has_failed = !add_file(&reader->loading, path, reader->bundle);
    return !reader->has_failed;
}

static bool add_directory(const struct loading *loading, const char *path, struct bundle *bundle)
{
    struct directory_reader reader = {.loading = *loading, .bundle = bundle};

    reader.loading.may_wait = false;
    if (!source_each_hashed(path, add_entry, &reader))
        return !reader.has_failed &&
               FAIL_ERRNO(loading->fault, STATUS_TLS, errno, "can't list %s", path);
    return bundle->count > 0 ||
           FAIL(loading->fault, STATUS_TLS,
                "the directory %s holds no " WHAT " under a hashed name (see openssl rehash)",
                path);
}

bool ca_files_read(const struct loading *loading, struct bundle *bundle)
{
    const char *path = loading->credential->path;
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode)
               ? add_directory(loading, path, bundle)
               : add_file(loading, path, bundle);
}
