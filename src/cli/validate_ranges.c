/* Ranges of ports after -l. */
#include "cli/validate.h"

static bool validate_target_range(const struct address *listen, const struct address *target,
                                  struct fault *fault)
{
    const size_t ports = address_port_count(listen);
    const size_t target_ports = address_port_count(target);
    const struct transport *transport = transport_of(target);

    if (target_ports > 1 && target_ports != ports)
        return FAIL_USAGE(fault,
                          "'%s' has %zu ports and '%s' has %zu: give a range of the same length, "
                          "or one port",
                          address_name(target).text, target_ports, address_name(listen).text,
                          ports);
    return ports == 1 || (!transport->is_exclusive && transport->release == NULL) ||
           FAIL_USAGE(fault, "a range of ports can't share %s", address_name(target).text);
}

bool validate_ranges(const struct rule *rule, enum mode mode, struct fault *fault)
{
    const struct address *listen = &rule->left.address;

    if (mode == MODE_LISTEN && address_port_count(listen) > 1)
        return FAIL_USAGE(fault, "'%s': a range of ports needs echo, relay or exec after it",
                          address_name(listen).text);
    for (size_t i = 0; mode == MODE_RELAY && i < rule->target_count; i++) {
        if (!validate_target_range(listen, &rule->targets[i].address, fault))
            return false;
    }
    return true;
}
