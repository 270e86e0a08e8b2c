#include "util/access.h"

#include <string.h>

static bool network_contains(const struct network *network, const union ip *peer)
{
    const char *base = ip_raw(&network->base).data;
    const char *raw = ip_raw(peer).data;
    const unsigned whole_bytes = network->prefix_bits / 8;
    const unsigned more_bits = network->prefix_bits % 8;

    if (network->base.any.sa_family != peer->any.sa_family || memcmp(base, raw, whole_bytes) != 0)
        return false;
    return more_bits == 0 ||
           (unsigned char)(base[whole_bytes] ^ raw[whole_bytes]) >> (8 - more_bits) == 0;
}

static bool list_contains(const struct network_list *list, const union ip *peer)
{
    for (size_t i = 0; i < list->count; i++) {
        if (network_contains(&list->items[i], peer))
            return true;
    }
    return false;
}

bool access_permits(const struct access *access, const union ip *peer)
{
    const union ip plain = ip_unmapped(peer);

    return !list_contains(&access->deny, &plain) &&
           (access->allow.count == 0 || list_contains(&access->allow, &plain));
}
