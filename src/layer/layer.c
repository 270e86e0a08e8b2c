#include "layer/layer.h"

/* Innermost first. */
static const struct layer *const layers[] = {
    &framing_layer, &proxy_layer, &send_header_layer, &accept_header_layer, &starttls_layer,
    &tls_layer,     &dump_layer,  &telnet_layer,      &rate_limit_layer,    &goal_layer,
};

_Static_assert(COUNT(layers) <= ENDPOINT_LAYERS_MAX, "raise ENDPOINT_LAYERS_MAX");

void layer_choose(struct endpoint *endpoint)
{
    size_t count = 0;

    for (size_t i = 0; i < COUNT(layers); i++) {
        if (layers[i]->applies(endpoint))
            endpoint->layers[count++] = layers[i];
    }
    endpoint->layers[count] = NULL;
}
