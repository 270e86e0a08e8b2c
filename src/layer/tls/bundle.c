#include "layer/tls/bundle.h"

#include <string.h>

#include "util/array.h"

/* A run of DER that is yet to be read. */
struct der {
    const unsigned char *data;
    long size;
};

struct element {
    struct der content;
    int tag;
    int tag_class;
};

/* Takes the first element off the run. False at its end, or if the element doesn't fit. */
static bool take(struct der *run, struct element *element)
{
    enum { MALFORMED = 0x80, INDEFINITE_LENGTH = 0x01 };
    struct der *content = &element->content;

    content->data = run->data;
    if (run->size == 0 || ASN1_get_object(&content->data, &content->size, &element->tag,
                                          &element->tag_class, run->size) &
                              (MALFORMED | INDEFINITE_LENGTH))
        return false;
    run->size -= content->data + content->size - run->data;
    run->data = content->data + content->size;
    return true;
}

/* Names match whatever their string types, their spaces and their case in ASCII. So only the ASCII
 * characters after the space count, without the bit that tells the cases apart. */
static uint32_t key_of_string(const struct element *string)
{
    const long width = string->tag == V_ASN1_UNIVERSALSTRING ? 4
                       : string->tag == V_ASN1_BMPSTRING     ? 2
                                                             : 1;
    uint32_t key = 0;

    for (long at = 0; at + width <= string->content.size; at += width) {
        uint32_t character = 0;

        for (long i = 0; i < width; i++)
            character = character << 8 | string->content.data[at + i];
        if (character > ' ' && character < 0x80)
            key = key * 31 + (character | 0x20);
    }
    return key;
}

/* A name is a sequence of sets of pairs of a type and a value. Adding ignores a set's order. */
static uint32_t key_of_name(struct der name)
{
    struct element set;
    struct element pair;
    struct element type;
    struct element value;
    uint32_t key = 0;

    while (take(&name, &set)) {
        while (take(&set.content, &pair) && take(&pair.content, &type) &&
               take(&pair.content, &value))
            key += key_of_string(&value);
    }
    return key;
}

uint32_t bundle_key_of(const X509_NAME *name)
{
    struct der run = {0};
    struct element sequence;
    size_t size = 0;

    X509_NAME_get0_der(name, &run.data, &size);
    run.size = (long)size;
    return take(&run, &sequence) ? key_of_name(sequence.content) : 0;
}

/* RFC 5280, 4.1: a tagged version may come first, then the serial number, the signature's
 * algorithm, the issuer, the validity and the subject. */
static bool find_subject(struct bundle_entry *entry)
{
    enum { SUBJECT_POSITION = 5 };
    struct der run = {entry->der, entry->size};
    struct element certificate;
    struct element body;
    struct element field;

    if (!take(&run, &certificate) || !take(&certificate.content, &body))
        return false;
    for (int position = 0; position < SUBJECT_POSITION;
         position += field.tag_class == V_ASN1_UNIVERSAL) {
        if (!take(&body.content, &field))
            return false;
    }
    entry->subject_key = key_of_name(field.content);
    return true;
}

X509 *bundle_parse(const struct bundle_entry *entry)
{
    const unsigned char *der = entry->der;

    return (entry->has_trust_settings ? d2i_X509_AUX : d2i_X509)(NULL, &der, entry->size);
}

/* What isn't plain DER is left to OpenSSL to judge. */
static bool parse_subject(struct bundle_entry *entry)
{
    X509 *cert = bundle_parse(entry);

    if (cert == NULL)
        return false;
    entry->subject_key = bundle_key_of(X509_get_subject_name(cert));
    X509_free(cert);
    return true;
}

/* Takes over the entry's bytes. */
static bool add_block(struct bundle *bundle, const char *label, struct bundle_entry entry)
{
    entry.has_trust_settings = strcmp(label, PEM_STRING_X509_TRUSTED) == 0;
    if (!entry.has_trust_settings && strcmp(label, PEM_STRING_X509) != 0 &&
        strcmp(label, PEM_STRING_X509_OLD) != 0) {
        OPENSSL_clear_free(entry.der, (size_t)entry.size); /* it may be a key */
        return true;
    }
    struct bundle_entry *entries =
        find_subject(&entry) || parse_subject(&entry)
            ? array_make_room(bundle->entries, bundle->count, sizeof entry)
            : NULL;
    if (entries == NULL) {
        OPENSSL_free(entry.der);
        return false;
    }
    bundle->entries = entries;
    entries[bundle->count++] = entry;
    return true;
}

bool bundle_add_cert(struct bundle *bundle, const X509 *cert)
{
    struct bundle_entry entry = {0};

    entry.size = i2d_X509(cert, &entry.der);
    return entry.size > 0 && add_block(bundle, PEM_STRING_X509, entry);
}

bool bundle_add_pem(struct bundle *bundle, BIO *file)
{
    const size_t count_before = bundle->count;
    struct bundle_entry entry = {0};
    char *label = NULL;
    char *headers = NULL;

    while (PEM_read_bio(file, &label, &headers, &entry.der, &entry.size)) {
        const bool added = add_block(bundle, label, entry);

        OPENSSL_free(label);
        OPENSSL_free(headers);
        if (!added)
            return false;
    }
    return bundle->count > count_before && tls_pem_has_ended();
}

bool bundle_read(struct bundle *bundle, const char *path)
{
    BIO *file = tls_open_file(path);
    const bool is_whole = file != NULL && bundle_add_pem(bundle, file);

    BIO_free(file);
    if (!is_whole)
        bundle_clear(bundle);
    return is_whole;
}

void bundle_clear(struct bundle *bundle)
{
    for (size_t i = 0; i < bundle->count; i++)
        OPENSSL_free(bundle->entries[i].der);
    free(bundle->entries);
    *bundle = (struct bundle){0};
}
