#include "tls_sink.h"

#include "net.h"

#include <poll.h>
#include <unistd.h>

void tls_sink_init(struct tls_sink *sink, const char *pem)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context || !SSL_CTX_use_certificate_chain_file(context, pem) ||
        !SSL_CTX_use_PrivateKey_file(context, pem, SSL_FILETYPE_PEM))
        fail("can't load %s", pem);
    SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION);
    /* A client that never reads would answer unread tickets with a reset when it closes. */
    SSL_CTX_set_num_tickets(context, 0);
    *sink = (struct tls_sink){.session = SSL_new(context)};
    SSL_CTX_free(context);
}

void tls_sink_accept(struct tls_sink *sink, int fd)
{
    SSL_set_fd(sink->session, fd);
    for (int result; (result = SSL_accept(sink->session)) != 1;) {
        if (SSL_get_error(sink->session, result) != SSL_ERROR_WANT_READ)
            fail("the TLS handshake failed");
        net_await(fd, POLLIN, "the TLS handshake never ended");
    }
}

/* Steps over `size` bytes of records. False if close_notify began among them. */
static bool count_records(struct tls_sink *sink, const uint8_t *bytes, size_t size,
                          uint64_t *plaintext, uint64_t expected)
{
    for (size_t at = 0; at < size;) {
        size_t skipped = sink->body_left < size - at ? sink->body_left : size - at;
        sink->body_left -= skipped;
        at += skipped;
        while (at < size && sink->header_size < TLS_HEADER)
            sink->header[sink->header_size++] = bytes[at++];
        if (sink->header_size < TLS_HEADER)
            break;
        sink->header_size = 0;
        sink->body_left = tls_body_size(sink->header);
        if (*plaintext == expected && sink->body_left == TLS_ALERT + TLS_OVERHEAD)
            return false;
        *plaintext += sink->body_left - TLS_OVERHEAD;
    }
    return true;
}

bool tls_sink_receive(struct tls_sink *sink, struct end *end, uint64_t expected)
{
    static uint8_t bytes[256 * 1024];
    size_t size = must(read(end->watch.fd, bytes, sizeof bytes), "receive");
    if (size == 0 && sink->body_left)
        fail("the stream ended inside a TLS record");
    if (count_records(sink, bytes, size, &end->received, expected))
        return size > 0;
    SSL_shutdown(sink->session);
    return false;
}
