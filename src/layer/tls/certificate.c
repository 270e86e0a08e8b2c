/* Making a certificate, and putting one into words. */
#include "layer/tls/internal.h"

#include <string.h>
#include <time.h>

#include "util/ip.h"

enum { SELF_SIGNED_DAYS = 3650, NAMES_SHOWN = 8 };

static bool name_self_signed(X509 *cert)
{
    static const unsigned char common_name[] = "aerelay throwaway";
    X509_NAME *name = X509_NAME_new();
    const bool named =
        name != NULL &&
        X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, common_name, -1, -1, 0) &&
        X509_set_subject_name(cert, name) && X509_set_issuer_name(cert, name);

    X509_NAME_free(name);
    return named;
}

static bool fill_self_signed(X509 *cert, EVP_PKEY *key)
{
    return X509_set_version(cert, X509_VERSION_3) &&
           ASN1_INTEGER_set_int64(X509_get_serialNumber(cert), clock_read(CLOCK_REALTIME)) &&
           X509_time_adj_ex(X509_getm_notBefore(cert), -1, 0, NULL) != NULL &&
           X509_time_adj_ex(X509_getm_notAfter(cert), SELF_SIGNED_DAYS, 0, NULL) != NULL &&
           name_self_signed(cert) && X509_set_pubkey(cert, key) &&
           X509_sign(cert, key, EVP_sha256()) > 0;
}

bool tls_make_self_signed(struct tls_shared *shared)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
    X509 *cert = X509_new();

    if (key != NULL && cert != NULL && fill_self_signed(cert, key)) {
        shared->self_signed_cert = cert;
        shared->self_signed_key = key;
        return true;
    }
    X509_free(cert);
    EVP_PKEY_free(key);
    return false;
}

struct tls_pin tls_pin_of(const X509 *cert)
{
    struct tls_pin pin = {0};

    pin.is_set = X509_digest(cert, EVP_sha256(), pin.sha256, NULL);
    return pin;
}

struct tls_pin_name tls_pin_name(const struct tls_pin *pin)
{
    struct tls_pin_name name;
    struct text text = text_on(name.text, sizeof name.text);

    text_add(&text, "sha256:");
    for (size_t i = 0; i < TLS_PIN_SIZE; i++)
        text_add(&text, "%02x", pin->sha256[i]);
    return name;
}

usec tls_time_of(const ASN1_TIME *date)
{
    static const struct tm epoch = {.tm_year = 70, .tm_mday = 1};
    struct tm parts;
    int days = 0;
    int seconds = 0;

    if (!ASN1_TIME_to_tm(date, &parts) || !OPENSSL_gmtime_diff(&days, &seconds, &epoch, &parts))
        return 0;
    return days * DAY + seconds * SECOND;
}

usec tls_expiry_of(const X509 *cert)
{
    return tls_time_of(X509_get0_notAfter(cert));
}

void tls_add_name(struct text *text, const X509_NAME *name)
{
    char line[200] = "";

    X509_NAME_oneline(name, line, sizeof line);
    text_add(text, "%s", line[0] == '/' ? line + 1 : "(none)");
}

void tls_add_date(struct text *text, const ASN1_TIME *date)
{
    char line[40] = "an invalid date";
    struct tm parts;

    if (ASN1_TIME_to_tm(date, &parts))
        strftime(line, sizeof line, "%Y-%m-%d %H:%M:%S UTC", &parts);
    text_add(text, "%s", line);
}

void tls_add_bad_date(struct text *text, const X509 *cert, bool has_expired)
{
    text_add(text, "%s", has_expired ? "expired on " : "is not valid before ");
    tls_add_date(text, has_expired ? X509_get0_notAfter(cert) : X509_get0_notBefore(cert));
}

static bool add_host_name(struct text *text, const GENERAL_NAME *name, const char *separator)
{
    int type = 0;
    const ASN1_STRING *value = GENERAL_NAME_get0_value(name, &type);

    if (type != GEN_DNS && type != GEN_IPADD)
        return false;
    const void *data = ASN1_STRING_get0_data(value);
    const size_t size = (size_t)ASN1_STRING_length(value);
    text_add(text, "%s", separator);
    if (type == GEN_IPADD && (size == sizeof(struct in_addr) || size == sizeof(struct in6_addr))) {
        const union ip ip = ip_make(size == sizeof(struct in_addr) ? AF_INET : AF_INET6, data, 0);

        text_add(text, "%s", ip_host(&ip).text);
    } else {
        text_add_printable(text, data, size);
    }
    return true;
}

void tls_add_host_names(struct text *text, const X509 *cert)
{
    GENERAL_NAMES *names = X509_get_ext_d2i(cert, NID_subject_alt_name, NULL, NULL);
    const int count = sk_GENERAL_NAME_num(names);
    int shown = 0;
    int i = 0;

    for (; i < count && shown < NAMES_SHOWN; i++)
        shown += add_host_name(text, sk_GENERAL_NAME_value(names, i), shown > 0 ? ", " : "");
    if (i < count)
        text_add(text, " and %d more", count - i);
    if (shown == 0)
        tls_add_name(text, X509_get_subject_name(cert));
    GENERAL_NAMES_free(names);
}
