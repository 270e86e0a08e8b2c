#include "transport/transport.h"

static const struct transport *const transports[] = {
    &tcp_transport,      &udp_transport,       &unix_transport,
    &unixgram_transport, &inherited_transport, &inherited_datagram_transport,
    &stdio_transport,    &command_transport,   &echo_transport,
    &serial_transport,   &pty_transport,       &tunnel_transport,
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

static bool is_ports(const char *text)
{
    return text[0] != '\0' && text[strspn(text, "0123456789-")] == '\0';
}

const struct transport *transport_with_prefix(const char *word)
{
    for (size_t i = 0; i < COUNT(transports); i++) {
        const char *prefix = transports[i]->prefix;

        if (prefix == NULL || strncmp(word, prefix, strlen(prefix)) != 0)
            continue;
        /* serial:2000 is a host of that name. */
        return transports[i]->is_device && is_ports(word + strlen(prefix)) ? NULL : transports[i];
    }
    return NULL;
}

bool transport_keep_path(struct address *address, const char *rest, struct fault *fault)
{
    const size_t length = strlen(rest);

    address->prefix = transport_of(address)->prefix;
    if (length >= sizeof address->host)
        return FAIL_USAGE(fault, "'%s%.40s...' is too long: the limit is %zu bytes",
                          address->prefix, rest, sizeof address->host - 1);
    memcpy(address->host, rest, length + 1);
    return true;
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
