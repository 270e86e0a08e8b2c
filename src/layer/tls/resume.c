/* Resumption. A resumed handshake verifies nothing, so a session carries what was true of the full
 * one, and hands it on to the sessions that descend from it. No session is resumed once a chain of
 * either side has expired, or our certificates or CAs have changed. */
#include "layer/tls/internal.h"

#include <string.h>

struct origin {
    usec peer_expiry;
    usec own_expiry;
    uint64_t file_changes;
};

static struct origin origin_of(SSL_SESSION *session)
{
    struct origin origin = {0};
    void *data = NULL;
    size_t size = 0;

    if (SSL_SESSION_get0_ticket_appdata(session, &data, &size) && size == sizeof origin)
        memcpy(&origin, data, size);
    return origin;
}

static bool record_origin(SSL *ssl, SSL_SESSION *session)
{
    const struct tls_stream *tls = SSL_get_app_data(ssl);
    const struct origin origin =
        SSL_session_reused(ssl)
            ? origin_of(SSL_get_session(ssl))
            : (struct origin){tls_peer_expiry(tls), tls->own_expiry, tls->file_changes};

    return SSL_SESSION_set1_ticket_appdata(session, &origin, sizeof origin);
}

usec tls_session_expiry(SSL_SESSION *session)
{
    return origin_of(session).peer_expiry;
}

static bool may_resume(const struct tls_context *context, SSL_SESSION *session)
{
    const struct origin origin = origin_of(session);

    return clock_read(CLOCK_REALTIME) < usec_min(origin.own_expiry, origin.peer_expiry) &&
           origin.file_changes == tls_context_file_changes(context);
}

/* A client keeps its latest session. It is copied on the way in and out, since OpenSSL spoils a
 * session when its connection is aborted. */
static int remember_session(SSL *ssl, SSL_SESSION *session)
{
    const struct tls_stream *tls = SSL_get_app_data(ssl);
    struct tls_context *context = tls->context;
    SSL_SESSION *copy = record_origin(ssl, session) ? SSL_SESSION_dup(session) : NULL;

    pthread_mutex_lock(&context->lock);
    SSL_SESSION *previous = context->session;
    context->session = copy;
    pthread_mutex_unlock(&context->lock);
    SSL_SESSION_free(previous);
    return 0;
}

SSL_SESSION *tls_context_session(struct tls_context *context)
{
    SSL_SESSION *copy = NULL;

    pthread_mutex_lock(&context->lock);
    if (context->session != NULL && may_resume(context, context->session))
        copy = SSL_SESSION_dup(context->session);
    pthread_mutex_unlock(&context->lock);
    return copy;
}

void tls_resume_as_client(struct tls_context *context)
{
    SSL_CTX_set_session_cache_mode(context->ssl,
                                   SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL);
    SSL_CTX_sess_set_new_cb(context->ssl, remember_session);
}

static int fill_ticket(SSL *ssl, void *context)
{
    return record_origin(ssl, SSL_get_session(ssl));
}

static SSL_TICKET_RETURN judge_ticket(SSL *ssl, SSL_SESSION *session, const unsigned char *key_name,
                                      size_t key_name_size, SSL_TICKET_STATUS status, void *context)
{
    const bool is_ours = status == SSL_TICKET_SUCCESS || status == SSL_TICKET_SUCCESS_RENEW;

    if (!is_ours || !may_resume(context, session))
        return SSL_TICKET_RETURN_IGNORE_RENEW;
    return status == SSL_TICKET_SUCCESS ? SSL_TICKET_RETURN_USE : SSL_TICKET_RETURN_USE_RENEW;
}

/* A server's sessions live in tickets, under a key of the context's own: a reload voids them all.
 */
void tls_resume_as_server(struct tls_context *context)
{
    static const unsigned char id[] = "aerelay";

    SSL_CTX_set_session_id_context(context->ssl, id, sizeof id);
    SSL_CTX_set_num_tickets(context->ssl, 0); /* the stream sends one with its first data */
    SSL_CTX_set_session_ticket_cb(context->ssl, fill_ticket, judge_ticket, context);
}
