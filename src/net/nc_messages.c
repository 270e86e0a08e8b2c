#include "net/nc_messages.h"

#include <netdb.h>
#include <string.h>

static void add_host(struct text *text, const struct address *target, const union ip *peer)
{
    text_add(text, "%s", target->host);
    if (peer != NULL && ip_is_set(peer) && strcmp(ip_host(peer).text, target->host) != 0)
        text_add(text, " (%s)", ip_host(peer).text);
}

void nc_blame(struct fault *fault, const struct address *target, const union ip *peer)
{
    char buffer[2 * ADDRESS_HOST_SIZE];
    struct text text = text_on(buffer, sizeof buffer);

    if (target->kind == ADDRESS_UNIX) {
        text_add(&text, "%s", address_name(target).text);
    } else {
        add_host(&text, target, peer);
        text_add(&text, " port %u (%s)", target->port, address_transport(target));
    }
    fault_add_context(fault, "connect to %s failed", buffer);
}

void nc_add_success(struct text *text, const struct address *target, const union ip *peer,
                    bool numeric)
{
    const char *transport = address_transport(target);

    if (target->kind != ADDRESS_HOST) {
        text_add(text, "Connection to %s succeeded!", address_name(target).text);
        return;
    }
    const struct servent *service = numeric ? NULL : getservbyport(htons(target->port), transport);
    text_add(text, "Connection to ");
    add_host(text, target, peer);
    text_add(text, " %u port [%s/%s] succeeded!", target->port, transport,
             service != NULL ? service->s_name : "*");
}

void nc_add_place(struct text *text, const struct listener *listener, const union ip *ip)
{
    if (address_port_count(&listener->address) > 1)
        text_add(text, "%s %u-%u", ip_host(ip).text, listener->address.port,
                 listener->address.last_port);
    else if (ip_is_set(ip))
        text_add(text, "%s %u", ip_host(ip).text, ip_port(ip));
    else if (listener->address.kind == ADDRESS_UNIX)
        text_add(text, "%s", listener->address.host);
    else
        text_add(text, "%s", address_name(&listener->address).text);
}
