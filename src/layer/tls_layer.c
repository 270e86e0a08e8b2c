/* TLS as a row of the table of layers, with or without OpenSSL behind it. */
#include "layer/handshake.h"

static bool applies(const struct endpoint *endpoint)
{
    return endpoint->address.protocol == PROTOCOL_TLS;
}

static bool begin(struct handshake *handshake)
{
    if (handshake->tls_started == UNSET)
        handshake->tls_started = clock_now();
    if (!tls_wrap(&handshake->stream, handshake->endpoint->tls, &handshake->loop->pool))
        return false;
    tls_defer_verdict(handshake->stream, handshake->endpoint->distrust);
    return true;
}

static enum io_state step(struct handshake *handshake)
{
    const enum io_state state = tls_handshake(handshake->stream, &handshake->fault);

    handshake->has_told_peer = state == IO_ERROR;
    return state;
}

const struct layer tls_layer = {
    .applies = applies, .begin = begin, .step = step, .activity = " in the TLS handshake"};
