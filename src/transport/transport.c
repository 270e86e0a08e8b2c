#include "transport/transport.h"

static const struct transport *const transports[] = {
    &tcp_transport,      &udp_transport,       &unix_transport,
    &unixgram_transport, &inherited_transport, &inherited_datagram_transport,
    &stdio_transport,    &command_transport,   &echo_transport,
};

const struct transport *transport_of(const struct address *address)
{
    const enum address_kind kind =
        address->kind == ADDRESS_BARE_PORT ? ADDRESS_HOST : address->kind;

    for (size_t i = 0; i < COUNT(transports); i++) {
        if (transports[i]->kind == kind &&
            transports[i]->keeps_messages == address_is_datagram(address))
            return transports[i];
    }
    return NULL;
}

const struct transport *transport_with_prefix(const char *word)
{
    for (size_t i = 0; i < COUNT(transports); i++) {
        const char *prefix = transports[i]->prefix;

        if (prefix != NULL && strncmp(word, prefix, strlen(prefix)) == 0)
            return transports[i];
    }
    return NULL;
}

struct address_name transport_name(const struct endpoint *endpoint, bool as_sink)
{
    struct address_name name;
    struct text text = text_on(name.text, sizeof name.text);

    if (endpoint->transport->name == NULL)
        return address_name(&endpoint->address);
    text_add(&text, "%s", endpoint->transport->name(endpoint, as_sink));
    return name;
}
