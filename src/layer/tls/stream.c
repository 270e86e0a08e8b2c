#include "layer/tls/internal.h"

#include <errno.h>
#include <string.h>

enum { RECORD_MAX = 17 * 1024 };

/* Errors of our own, among those of the inner stream. */
enum { ERROR_PROTOCOL = EPROTO, ERROR_TRUNCATED = EBADMSG, ERROR_BARE_EOF = ENOMSG };

static struct tls_stream *tls_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct tls_stream, stream);
}

/* Why a call to OpenSSL did not succeed. Leaves the thread's error queue empty. */
static struct io_result why_not(struct tls_stream *tls, int returned)
{
    const int kind = SSL_get_error(tls->ssl, returned);

    if (kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE)
        return tls->bio.stop;
    if (kind == SSL_ERROR_ZERO_RETURN)
        return io_state(IO_EOF);
    if (tls->ssl_error == 0)
        tls->ssl_error = ERR_peek_error();
    ERR_clear_error();
    return io_error(ERROR_PROTOCOL);
}

static bool is_inside_record(const struct tls_stream *tls)
{
    /* "RB": a record's header has been read, and its body is due. */
    return SSL_has_pending(tls->ssl) || strcmp(SSL_rstate_string(tls->ssl), "RB") == 0;
}

/* A ticket or a key update makes OpenSSL allocate the record buffers of both directions, and it
 * releases only the one that it goes on to use. The other is as large as all else that an idle
 * connection holds. Before 3.0.14, SSL_free_buffers doesn't notice part of a record in one. */
static void release_buffers(struct tls_stream *tls)
{
    if (!is_inside_record(tls))
        SSL_free_buffers(tls->ssl);
}

/* The socket has ended without a close_notify. */
static struct io_result bare_end(const struct tls_stream *tls)
{
    if (is_inside_record(tls))
        return io_error(ERROR_TRUNCATED);
    return tls->context->accepts_bare_eof ? io_state(IO_EOF) : io_error(ERROR_BARE_EOF);
}

static struct io_result read_record(struct tls_stream *tls, char *data, size_t size)
{
    size_t bytes = 0;

    if (SSL_read_ex(tls->ssl, data, size, &bytes))
        return io_moved(bytes);
    const struct io_result result = why_not(tls, 0);
    if (result.state != IO_EOF && result.state != IO_ERROR)
        return result;
    const bool notified = SSL_get_shutdown(tls->ssl) & SSL_RECEIVED_SHUTDOWN;
    tls->ending = result.state == IO_EOF && !notified ? bare_end(tls) : result;
    return tls->ending;
}

static bool has_input(const struct tls_stream *tls)
{
    return tls->bio.in != NULL || SSL_pending(tls->ssl) > 0;
}

static struct io_result tls_read(struct stream *stream, char *data, size_t size)
{
    struct tls_stream *tls = tls_of(stream);
    struct io_result result = tls->ending;
    size_t total = 0;

    /* As much as fits once it is decrypted, with the half record from last time. */
    tls->bio.may_receive = size > 2 * RECORD_MAX ? size - RECORD_MAX : RECORD_MAX;
    while (result.state == IO_DONE && total < size &&
           (has_input(tls) || tls->bio.may_receive > 0)) {
        result = read_record(tls, data + total, size - total);
        total += result.state == IO_DONE ? result.bytes : 0;
    }
    /* Reading can call for an answer, such as an alert. A write that waits is left to its pump. */
    tls_bio_flush(&tls->bio);
    release_buffers(tls);
    if (total == 0)
        return result;
    return (struct io_result){
        .state = IO_DONE, .more = has_input(tls) || tls->ending.state != IO_DONE, .bytes = total};
}

/* A client that only sends may never read. A ticket in its queue would turn its close into a reset,
 * and lose what it had not sent yet. So tickets go only to a client that has data to read anyway.
 */
static void send_ticket(struct tls_stream *tls)
{
    if (tls->owes_ticket)
        SSL_new_session_ticket(tls->ssl);
    tls->owes_ticket = false;
}

static struct io_result tls_write(struct stream *stream, const char *data, size_t size)
{
    struct tls_stream *tls = tls_of(stream);
    size_t bytes = 0;

    send_ticket(tls);
    if (SSL_write_ex(tls->ssl, data, size, &bytes)) {
        release_buffers(tls);
        return io_moved(bytes);
    }
    const struct io_result result = why_not(tls, 0);
    return result.state == IO_EOF ? io_error(EPIPE) : result;
}

static struct io_result tls_flush(struct stream *stream)
{
    const struct io_result result = tls_bio_flush(&tls_of(stream)->bio);

    /* A read may have met the error while it flushed the same bytes. */
    return result.state == IO_DONE && stream->inner->error != 0 ? io_error(stream->inner->error)
                                                                : result;
}

static size_t tls_unsent(struct stream *stream)
{
    const struct tls_stream *tls = tls_of(stream);
    const size_t unsent = stream_unsent(stream->inner) + buffer_size(tls->bio.out);

    return unsent - size_min(unsent, tls->close_notify_size);
}

static void send_close_notify(struct tls_stream *tls)
{
    const size_t before = buffer_size(tls->bio.out);

    if (!tls->stream.is_shut && tls->ssl_error == 0 && SSL_is_init_finished(tls->ssl)) {
        SSL_shutdown(tls->ssl);
        ERR_clear_error();
        tls->close_notify_size =
            buffer_size(tls->bio.out) - size_min(before, buffer_size(tls->bio.out));
    }
    tls->stream.is_shut = true;
}

/* Many peers close without waiting for our close_notify, and answer it with a reset. That is a
 * failure only if data was lost with it. */
static struct io_result tls_shutdown(struct stream *stream)
{
    struct tls_stream *tls = tls_of(stream);

    send_close_notify(tls);
    struct io_result result = tls_bio_flush(&tls->bio);
    if (result.state == IO_ERROR)
        tls->close_notify_size = 0;
    if (result.state == IO_DONE)
        result = stream_shutdown(stream->inner);
    return result.state == IO_ERROR && tls_unsent(stream) == 0 ? io_moved(0) : result;
}

static bool tls_explain(const struct stream *stream, int error, struct fault *fault)
{
    if (error == ERROR_PROTOCOL)
        tls_explain_protocol(fault, ((const struct tls_stream *)stream)->ssl_error);
    else if (error == ERROR_TRUNCATED)
        fault_record(fault, STATUS_BROKEN, 0, "truncated: the peer closed inside a TLS record");
    else if (error == ERROR_BARE_EOF)
        fault_record(fault, STATUS_BROKEN, 0,
                     "closed without TLS close_notify, so the data may be truncated "
                     "(--tls-bare-eof accepts that)");
    return error == ERROR_PROTOCOL || error == ERROR_TRUNCATED || error == ERROR_BARE_EOF;
}

static bool tls_can_move(struct stream *stream)
{
    return tls_of(stream)->bio.in == NULL && tls_of(stream)->bio.out == NULL;
}

static void tls_move(struct stream *stream, struct loop *loop)
{
    tls_of(stream)->bio.pool = &loop->pool;
}

static void tls_close(struct stream *stream, bool abort)
{
    struct tls_stream *tls = tls_of(stream);

    if (!abort) {
        send_close_notify(tls);
        tls_bio_flush(&tls->bio);
    }
    SSL_free(tls->ssl);
    tls_roots_release(tls->roots);
    pool_return_buffer(tls->bio.pool, &tls->bio.in);
    pool_return_buffer(tls->bio.pool, &tls->bio.out);
}

static const struct stream_ops ops = {.read = tls_read,
                                      .write = tls_write,
                                      .flush = tls_flush,
                                      .shutdown = tls_shutdown,
                                      .unsent = tls_unsent,
                                      .explain = tls_explain,
                                      .can_move = tls_can_move,
                                      .move = tls_move,
                                      .close = tls_close};

struct tls_stream *tls_layer_of(struct stream *stream)
{
    return tls_of(stream_find(stream, &ops));
}

static bool prepare_client(SSL *ssl, struct tls_context *context)
{
    SSL_SESSION *session = tls_context_session(context);

    SSL_set_connect_state(ssl);
    if (session != NULL)
        SSL_set_session(ssl, session);
    SSL_SESSION_free(session);
    return !context->sends_name || SSL_set_tlsext_host_name(ssl, context->name);
}

static SSL *new_ssl(struct tls_context *context)
{
    SSL *ssl = SSL_new(context->ssl);
    BIO *handle = ssl != NULL ? BIO_new(context->bio_method) : NULL;

    if (handle != NULL) {
        BIO_set_init(handle, 1);
        SSL_set_bio(ssl, handle, handle);
        if (context->is_server)
            SSL_set_accept_state(ssl);
        if (context->is_server || prepare_client(ssl, context))
            return ssl;
    }
    SSL_free(ssl);
    ERR_clear_error();
    return NULL;
}

bool tls_wrap(struct stream **stream, struct tls_context *context, struct pool *pool)
{
    SSL *ssl = new_ssl(context);
    struct tls_stream *tls = ssl != NULL ? stream_wrap(stream, sizeof *tls, &ops) : NULL;

    if (tls == NULL) {
        SSL_free(ssl);
        return false;
    }
    tls->context = context;
    tls->ssl = ssl;
    tls->owes_ticket = context->is_server && !context->needs_psk;
    tls->bio = (struct tls_bio){.inner = tls->stream.inner, .pool = pool};
    BIO_set_data(SSL_get_rbio(ssl), &tls->bio);
    SSL_set_app_data(ssl, tls);
    tls->own_expiry = FOREVER;
    tls->file_changes = tls_context_file_changes(context);
    tls_use_roots(tls);
    return true;
}

void tls_defer_verdict(struct stream *stream, struct fault *distrust)
{
    tls_of(stream)->distrust = distrust;
}

static void explain_handshake(struct tls_stream *tls, struct io_result result, struct fault *fault)
{
    if (fault->status != STATUS_OK)
        return;
    if (tls->ssl_error != 0 && tls->context->needs_psk)
        tls_explain_psk(fault, tls->context, tls->ssl_error);
    else if (tls->ssl_error != 0)
        tls_explain_protocol(fault, tls->ssl_error);
    else if (result.state == IO_WANT_TIME)
        fault_record(fault, STATUS_REFUSED, ENOMEM, "%s", "");
    else
        fault_record(fault, STATUS_TLS, result.state == IO_ERROR ? result.error : 0,
                     "the peer closed during the TLS handshake (perhaps it doesn't speak TLS)");
}

enum io_state tls_handshake(struct stream *stream, struct fault *fault)
{
    struct tls_stream *tls = tls_of(stream);

    fault->status = STATUS_OK;
    tls->verdict = fault;
    tls->bio.may_receive = RECORD_MAX;
    const int returned = SSL_do_handshake(tls->ssl);
    struct io_result result = returned == 1 ? io_moved(0) : why_not(tls, returned);
    const struct io_result flushed = tls_bio_flush(&tls->bio);

    tls->verdict = NULL;
    if (result.state == IO_DONE && tls->context->needs_psk && !tls_psk_is_proven(tls, fault))
        return IO_ERROR;
    /* A peer that has sent its part and left is still read: only writing to it fails. */
    if (result.state == IO_DONE)
        return flushed.state == IO_ERROR ? IO_DONE : flushed.state;
    if (result.state == IO_WANT_READ || result.state == IO_WANT_WRITE)
        return flushed.state == IO_WANT_WRITE ? IO_WANT_WRITE : IO_WANT_READ;
    explain_handshake(tls, result, fault);
    return IO_ERROR;
}

bool tls_was_asked_for_certificate(struct stream *stream)
{
    return tls_layer_of(stream)->was_asked_for_certificate;
}
