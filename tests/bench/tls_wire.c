#include "tls_wire.h"

#include "load.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>

enum { HASH = SHA256_DIGEST_LENGTH, NONCE = 12, MESSAGE_HEADER = 4 };
enum { RECORD_HANDSHAKE = 22, RECORD_ENCRYPTED = 23, MESSAGE_FINISHED = 20, KEY_SHARE = 51 };

/* clang-format off */
const uint8_t tls_client_hello[TLS_HELLO_RECORD] = {
    RECORD_HANDSHAKE, 3, 1, 0, 112,
    1, 0, 0, 108, 3, 3,               /* ClientHello; 32 zeros are its random */
    [43] = 0,                         /* no session id */
    0, 2, 0x13, 0x01,                 /* TLS_AES_128_GCM_SHA256 */
    1, 0,                             /* no compression */
    0, 65,                            /* extensions: */
    0, 43, 0, 3, 2, 3, 4,             /* TLS 1.3 */
    0, 10, 0, 4, 0, 2, 0, 29,         /* X25519 */
    0, 13, 0, 4, 0, 2, 8, 4,          /* rsa_pss_rsae_sha256 */
    0, KEY_SHARE, 0, 38, 0, 36, 0, 29, 0, 32, 9, /* u = 9, and 31 zeros */
};
/* clang-format on */

struct transcript {
    uint8_t bytes[TLS_HELLO_RECORD + TLS_MAX_FLIGHT];
    size_t size;
};

/* The keys of one direction during the handshake. */
struct keys {
    uint8_t key[HASH], iv[HASH], finished[HASH];
    uint8_t sequence;
};

static size_t read_16(const uint8_t *bytes)
{
    return bytes[0] * 256U + bytes[1];
}

size_t tls_body_size(const uint8_t *header)
{
    return read_16(header + 3);
}

static void append(struct transcript *transcript, const uint8_t *bytes, size_t size)
{
    memcpy(transcript->bytes + transcript->size, bytes, size);
    transcript->size += size;
}

static void hmac(const uint8_t *key, const uint8_t *data, size_t size, uint8_t *out)
{
    HMAC(EVP_sha256(), key, HASH, data, size, out, NULL);
}

/* HKDF-Expand-Label. `context` is a hash or NULL. Writes HASH bytes, of which `size` count. */
static void expand(const uint8_t *secret, const char *label, const uint8_t *context, uint8_t size,
                   uint8_t *out)
{
    uint8_t info[64] = {0, size};
    size_t at = 3;
    for (const char *c = label; *c; c++)
        info[at++] = *c;
    info[2] = at - 3;
    info[at++] = context ? HASH : 0;
    for (size_t i = 0; context && i < HASH; i++)
        info[at++] = context[i];
    info[at++] = 1;
    hmac(secret, info, at, out);
}

static void derive_handshake_secret(const uint8_t *shared, uint8_t *secret)
{
    uint8_t zeros[HASH] = {0}, early[HASH], empty_hash[HASH], salt[HASH];
    hmac(zeros, zeros, HASH, early);
    expand(early, "tls13 derived", SHA256(zeros, 0, empty_hash), HASH, salt);
    hmac(salt, shared, HASH, secret);
}

static struct keys derive_keys(const uint8_t *secret, const char *label,
                               const struct transcript *hellos)
{
    struct keys keys = {.sequence = 0};
    uint8_t hash[HASH], traffic[HASH];
    expand(secret, label, SHA256(hellos->bytes, hellos->size, hash), HASH, traffic);
    expand(traffic, "tls13 key", NULL, 16, keys.key);
    expand(traffic, "tls13 iv", NULL, NONCE, keys.iv);
    expand(traffic, "tls13 finished", NULL, HASH, keys.finished);
    return keys;
}

/* Encrypts the body of `record`, less its tag, into `out`, and puts the tag after it. GCM is a
 * stream cipher, so this also decrypts; the tag is then meaningless. */
static void apply_cipher(struct keys *keys, const uint8_t *record, uint8_t *out)
{
    uint8_t nonce[NONCE];
    memcpy(nonce, keys->iv, NONCE);
    nonce[NONCE - 1] ^= keys->sequence++;
    int size = (int)tls_body_size(record) - TLS_TAG, written;
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    if (size < 1 || !EVP_EncryptInit_ex(cipher, EVP_aes_128_gcm(), NULL, keys->key, nonce) ||
        !EVP_EncryptUpdate(cipher, NULL, &written, record, TLS_HEADER) ||
        !EVP_EncryptUpdate(cipher, out, &written, record + TLS_HEADER, size) ||
        !EVP_EncryptFinal_ex(cipher, out + size, &written) ||
        !EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, TLS_TAG, out + size))
        fail("AES-GCM failed");
    EVP_CIPHER_CTX_free(cipher);
}

static const uint8_t *find_server_share(const uint8_t *record)
{
    enum { FIRST_EXTENSION = TLS_HEADER + MESSAGE_HEADER + 40, SHARE_EXTENSION = 8 + HASH };
    size_t end = record[0] == RECORD_HANDSHAKE ? TLS_HEADER + tls_body_size(record) : 0;
    for (size_t at = FIRST_EXTENSION; at + SHARE_EXTENSION <= end;
         at += 4 + read_16(record + at + 2))
        if (read_16(record + at) == KEY_SHARE)
            return record + at + 8;
    fail("the server refused TLS 1.3 with X25519 and AES-128-GCM");
}

static bool ends_with_finished(const struct transcript *transcript)
{
    for (size_t at = 0; at + MESSAGE_HEADER <= transcript->size;) {
        const uint8_t *message = transcript->bytes + at;
        at += MESSAGE_HEADER + read_16(message + 2);
        if (message[0] == MESSAGE_FINISHED)
            return at == transcript->size;
    }
    return false;
}

static bool has_record(const uint8_t *bytes, size_t size)
{
    return size >= TLS_HEADER && size >= TLS_HEADER + tls_body_size(bytes);
}

static void seal_finished(struct keys *keys, const struct transcript *transcript, uint8_t *record)
{
    static const uint8_t headers[] = {RECORD_ENCRYPTED, 3, 3, 0,   TLS_FINISHED_RECORD - TLS_HEADER,
                                      MESSAGE_FINISHED, 0, 0, HASH};
    uint8_t hash[HASH];
    memcpy(record, headers, sizeof headers);
    SHA256(transcript->bytes, transcript->size, hash);
    hmac(keys->finished, hash, HASH, record + sizeof headers);
    record[sizeof headers + HASH] = RECORD_HANDSHAKE;
    apply_cipher(keys, record, record + TLS_HEADER);
}

bool tls_finish(const uint8_t *flight, size_t size, uint8_t record[TLS_FINISHED_RECORD])
{
    if (!has_record(flight, size))
        return false;
    struct transcript transcript = {.size = 0};
    append(&transcript, tls_client_hello + TLS_HEADER, TLS_HELLO_RECORD - TLS_HEADER);
    append(&transcript, flight + TLS_HEADER, tls_body_size(flight));

    uint8_t secret[HASH];
    derive_handshake_secret(find_server_share(flight), secret);
    struct keys client = derive_keys(secret, "tls13 c hs traffic", &transcript);
    struct keys server = derive_keys(secret, "tls13 s hs traffic", &transcript);

    for (size_t at = 0; has_record(flight + at, size - at);
         at += TLS_HEADER + tls_body_size(flight + at)) {
        if (flight[at] != RECORD_ENCRYPTED)
            continue;
        apply_cipher(&server, flight + at, transcript.bytes + transcript.size);
        transcript.size += tls_body_size(flight + at) - TLS_OVERHEAD;
        if (ends_with_finished(&transcript)) {
            seal_finished(&client, &transcript, record);
            return true;
        }
    }
    return false;
}
