#include "transport/tunnel/settings.h"

bool tunnel_claim(struct link_set *links, const struct endpoint **claimant,
                  const struct endpoint *endpoint, struct fault *fault)
{
    struct tunnel_settings *settings = tunnel_settings(endpoint);

    if (*claimant != NULL && !tls_psk_equal(&tunnel_settings(*claimant)->key, &settings->key))
        return FAIL_USAGE(fault, "an earlier rule has another key for %s: give each its own /NAME",
                          links->name.text);
    *claimant = endpoint;
    settings->links = link_set_retain(links);
    return true;
}

static bool begin_link(struct handshake *handshake)
{
    struct link_opener *link = CONTAINER_OF(handshake, struct link_opener, opener.handshake);

    return tls_wrap(&handshake->stream, handshake->endpoint->tls, &handshake->loop->pool) &&
           tls_use_keyring(handshake->stream, &link->keyring);
}

static enum io_state step_link(struct handshake *handshake)
{
    return tls_layer.step(handshake);
}

const struct layer link_layer = {
    .begin = begin_link, .step = step_link, .activity = " in the TLS handshake"};
