#include "util/address.h"

#include <string.h>
#include <sys/socket.h>

#include "util/text.h"

static void add_host_and_ports(struct text *text, const struct address *address)
{
    const bool v6 = strchr(address->host, ':') != NULL;

    if (address->kind != ADDRESS_BARE_PORT)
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
    } else if (address->kind == ADDRESS_TUNNEL) {
        text_add(&text, "tunnel://");
        add_host_and_ports(&text, address);
        text_add(&text, "%s%s", address->name[0] != '\0' ? "/" : "", address->name);
    } else if (address->kind == ADDRESS_DESCRIPTOR) {
        text_add(&text, "fd:%d", address->descriptor);
    } else {
        text_add(&text, "%s", datagram ? "udp://" : "");
        add_host_and_ports(&text, address);
    }
    return name;
}

int address_compare_tunnels(const struct address *a, const struct address *b)
{
    const int order = a->port != b->port ? a->port - b->port : strcmp(a->host, b->host);

    return order != 0 ? order : strcmp(a->name, b->name);
}

const char *address_transport(const struct address *address)
{
    return address_is_datagram(address) ? "udp" : "tcp";
}

int address_socket_type(const struct address *address)
{
    return address_is_datagram(address) ? SOCK_DGRAM : SOCK_STREAM;
}
