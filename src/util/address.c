#include "util/address.h"

#include <string.h>
#include <sys/socket.h>

#include "util/text.h"

static void add_host_and_ports(struct text *text, const struct address *address)
{
    const bool v6 = strchr(address->host, ':') != NULL;

    if (address->kind == ADDRESS_HOST)
        text_add(text, "%s%s%s:", v6 ? "[" : "", address->host, v6 ? "]" : "");
    text_add(text, "%u", address->port);
    if (address->last_port > address->port)
        text_add(text, "-%u", address->last_port);
}

struct address_name address_name(const struct address *address)
{
    const bool datagram = address_is_datagram(address);
    struct address_name name;
    struct text text = text_on(name.text, sizeof name.text);

    if (address->protocol == PROTOCOL_TLS && address->starttls == NULL)
        text_add(&text, "tls://");
    if (address->prefix != NULL) {
        text_add(&text, "%s%s", address->prefix, address->host);
    } else if (address->kind == ADDRESS_UNIX) {
        text_add(&text, "%s:%s", datagram ? "unixgram" : "unix", address->host);
    } else if (address->kind == ADDRESS_DESCRIPTOR) {
        text_add(&text, "fd:%d", address->descriptor);
    } else {
        text_add(&text, "%s", datagram ? "udp://" : "");
        add_host_and_ports(&text, address);
    }
    return name;
}

const char *address_transport(const struct address *address)
{
    return address_is_datagram(address) ? "udp" : "tcp";
}

int address_socket_type(const struct address *address)
{
    return address_is_datagram(address) ? SOCK_DGRAM : SOCK_STREAM;
}
