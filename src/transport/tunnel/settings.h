/* What a rule's tunnel:// address needs beyond its options: the endpoint's state. */
#ifndef TRANSPORT_TUNNEL_SETTINGS_H
#define TRANSPORT_TUNNEL_SETTINGS_H

#include "transport/opener.h"
#include "transport/tunnel/link.h"

/* The PSK identity of a named tunnel is this and the name. */
#define TUNNEL_IDENTITY_PREFIX TLS_PSK_IDENTITY "/"

struct tunnel_settings {
    struct tls_psk key;
    char identity[sizeof TUNNEL_IDENTITY_PREFIX + ADDRESS_NAME_SIZE];
    struct ip_list hosts;   /* for a hub to listen on */
    struct link_set *links; /* a reference, once the endpoint is claimed */
};

static inline struct tunnel_settings *tunnel_settings(const struct endpoint *endpoint)
{
    return endpoint->state;
}

/* Gives the endpoint the links, and makes it their claimant unless an earlier one has another key.
 */
bool tunnel_claim(struct link_set *links, const struct endpoint **claimant,
                  const struct endpoint *endpoint, struct fault *fault);

/* A link's handshake, on either end. */
struct link_opener {
    struct list node;
    struct opener opener;
    struct tls_keyring keyring;
};

/* TLS with the keyring of the link_opener that it runs in. */
extern const struct layer link_layer;

#endif
