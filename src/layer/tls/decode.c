/* Certificates and keys out of PEM, DER and PKCS#12, with a passphrase where they need one. */
#include "layer/tls/store.h"

#include <stdlib.h>
#include <string.h>

struct typed_passphrase {
    struct typed_passphrase *next;
    char text[TLS_PASSPHRASE_SIZE];
};

/* One try at a file. */
struct attempt {
    const BUF_MEM *bytes;
    unsigned wants;
    struct decoded *decoded;
    const char *passphrase; /* or NULL */
    bool is_locked;         /* it takes a passphrase, and not this one */
    bool has_old_cipher;    /* one that OpenSSL no longer offers */
};

void decoded_clear(struct decoded *decoded)
{
    sk_X509_pop_free(decoded->certs, X509_free);
    EVP_PKEY_free(decoded->key);
    *decoded = (struct decoded){0};
}

bool decode_is_pem(const BUF_MEM *bytes)
{
    static const char mark[] = "-----BEGIN ";

    return memmem(bytes->data, bytes->length, mark, strlen(mark)) != NULL;
}

static int give_passphrase(char *buffer, int size, int writing, void *data)
{
    struct attempt *attempt = data;

    attempt->is_locked = true;
    if (attempt->passphrase == NULL || strlen(attempt->passphrase) > (size_t)size)
        return -1;
    const size_t length = strlen(attempt->passphrase);
    memcpy(buffer, attempt->passphrase, length);
    return (int)length;
}

/* Takes over the certificate. If memory is short, none is kept. */
static bool add_cert(struct decoded *decoded, X509 *cert, int position)
{
    if (decoded->certs == NULL)
        decoded->certs = sk_X509_new_null();
    if (decoded->certs != NULL && sk_X509_insert(decoded->certs, cert, position) > 0)
        return true;
    X509_free(cert);
    decoded_clear(decoded);
    return false;
}

enum { FIRST = 0, LAST = -1 };

/* Half a chain is worse than none, so a damaged block spoils them all. */
static void read_pem_certs(struct attempt *attempt, BIO *file)
{
    X509 *cert = NULL;

    do
        cert = PEM_read_bio_X509_AUX(file, NULL, give_passphrase, attempt);
    while (cert != NULL && add_cert(attempt->decoded, cert, LAST));
    if (!tls_pem_has_ended())
        decoded_clear(attempt->decoded);
}

/* A block with a DEK-Info header names its cipher in the table that start-up leaves empty. */
static void add_pem_ciphers(void)
{
    EVP_add_cipher(EVP_aes_128_cbc());
    EVP_add_cipher(EVP_aes_192_cbc());
    EVP_add_cipher(EVP_aes_256_cbc());
    EVP_add_cipher(EVP_des_ede3_cbc());
}

static void read_pem(struct attempt *attempt)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    BIO *file = BIO_new_mem_buf(attempt->bytes->data, (int)attempt->bytes->length);

    if (file != NULL && (attempt->wants & WANT_CERTS) != 0)
        read_pem_certs(attempt, file);
    if (file != NULL && (attempt->wants & WANT_KEY) != 0 && BIO_reset(file) > 0) {
        pthread_once(&once, add_pem_ciphers);
        attempt->decoded->key = PEM_read_bio_PrivateKey(file, NULL, give_passphrase, attempt);
    }
    BIO_free(file);
}

static void read_der_key(struct attempt *attempt, const unsigned char *der, size_t size)
{
    OSSL_DECODER_CTX *decoder = OSSL_DECODER_CTX_new_for_pkey(&attempt->decoded->key, "DER", NULL,
                                                              NULL, EVP_PKEY_KEYPAIR, NULL, NULL);

    if (decoder != NULL && OSSL_DECODER_CTX_set_pem_password_cb(decoder, give_passphrase, attempt))
        OSSL_DECODER_from_data(decoder, &der, &size);
    OSSL_DECODER_CTX_free(decoder);
}

/* Certificates and a key may follow each other, in any order. False if the last is cut short. */
static bool read_der(struct attempt *attempt, const unsigned char *der, const unsigned char *end)
{
    while (der < end) {
        const unsigned char *next = der;
        long size = 0;
        int tag = 0;
        int tag_class = 0;

        if (ASN1_get_object(&next, &size, &tag, &tag_class, end - der) != V_ASN1_CONSTRUCTED)
            return false;
        next += size;
        X509 *cert = d2i_X509(NULL, &(const unsigned char *){der}, next - der);
        if (cert != NULL && !add_cert(attempt->decoded, cert, LAST))
            return false;
        if (cert == NULL && attempt->decoded->key == NULL && (attempt->wants & WANT_KEY) != 0)
            read_der_key(attempt, der, (size_t)(next - der));
        der = next;
    }
    return true;
}

static void read_pkcs12(struct attempt *attempt, PKCS12 *archive)
{
    struct decoded *decoded = attempt->decoded;
    X509 *own = NULL;

    if (PKCS12_parse(archive, attempt->passphrase, &decoded->key, &own, &decoded->certs)) {
        if (own != NULL)
            add_cert(decoded, own, FIRST);
        return;
    }
    decoded_clear(decoded);
    attempt->is_locked = true;
    for (unsigned long error; (error = ERR_get_error()) != 0;)
        attempt->has_old_cipher |= ERR_GET_REASON(error) == ERR_R_UNSUPPORTED;
}

static void read_binary(struct attempt *attempt)
{
    const unsigned char *der = (const unsigned char *)attempt->bytes->data;
    const size_t size = attempt->bytes->length;
    PKCS12 *archive = d2i_PKCS12(NULL, &(const unsigned char *){der}, (long)size);

    if (archive != NULL)
        read_pkcs12(attempt, archive);
    else if (!read_der(attempt, der, der + size))
        decoded_clear(attempt->decoded);
    PKCS12_free(archive);
}

/* False if another passphrase might do better. */
static bool try_passphrase(struct attempt *attempt, const char *passphrase)
{
    decoded_clear(attempt->decoded);
    attempt->passphrase = passphrase;
    attempt->is_locked = false;
    ERR_clear_error();
    (decode_is_pem(attempt->bytes) ? read_pem : read_binary)(attempt);
    ERR_clear_error();
    attempt->is_locked &= attempt->decoded->key == NULL;
    return !attempt->is_locked || attempt->has_old_cipher;
}

/* What is typed is kept for the files to come, and for this one's next version. */
static const char *ask(struct tls_store *store, const char *path)
{
    struct typed_passphrase *typed = store->passphrases.ask != NULL ? malloc(sizeof *typed) : NULL;

    if (typed == NULL || !store->passphrases.ask(path, typed->text, sizeof typed->text)) {
        free(typed);
        return NULL;
    }
    typed->next = store->typed;
    store->typed = typed;
    return typed->text;
}

static bool unlock(struct attempt *attempt, struct tls_store *store, const char *path)
{
    if (try_passphrase(attempt, NULL))
        return true;
    if (store->passphrases.given != NULL)
        return try_passphrase(attempt, store->passphrases.given);
    for (const struct typed_passphrase *typed = store->typed; typed != NULL; typed = typed->next) {
        if (try_passphrase(attempt, typed->text))
            return true;
    }
    const char *answer = ask(store, path);
    return answer != NULL && try_passphrase(attempt, answer);
}

bool decode(const struct loading *loading, const char *path, const BUF_MEM *bytes, unsigned wants,
            struct decoded *decoded)
{
    struct attempt attempt = {.bytes = bytes, .wants = wants, .decoded = decoded};

    if (unlock(&attempt, loading->store, path))
        return !attempt.has_old_cipher ||
               FAIL(loading->fault, STATUS_TLS,
                    "%s is encrypted with a cipher that OpenSSL has retired: convert it with "
                    "openssl pkcs12 -legacy",
                    path);
    if (attempt.passphrase != NULL)
        return FAIL(loading->fault, STATUS_TLS, "wrong passphrase for %s", path);
    return FAIL(loading->fault, STATUS_TLS, "%s needs a passphrase: set " TLS_PASSPHRASE_VARIABLE,
                path);
}

void decode_forget_passphrases(struct tls_store *store)
{
    while (store->typed != NULL) {
        struct typed_passphrase *typed = store->typed;

        store->typed = typed->next;
        OPENSSL_cleanse(typed, sizeof *typed);
        free(typed);
    }
}
