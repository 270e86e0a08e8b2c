/* Addresses as they are written. No name is looked up here, but for those of services. */
#ifndef CLI_ADDRESS_SYNTAX_H
#define CLI_ADDRESS_SYNTAX_H

#include "util/address.h"
#include "util/fault.h"

enum address_role {
    ROLE_TARGET,
    ROLE_CHECKED, /* may also be a URL, or have a range of ports, in either order */
    ROLE_LISTENING,
};

struct address_syntax {
    enum address_role role;
    enum protocol protocol; /* of an address without a scheme */
    bool is_unix;           /* such an address is a path */
    bool upgrades;    /* a URL uses STARTTLS if its scheme has that, and may then be any target */
    bool takes_range; /* of ports, whatever its role */
};

/* Parses one word, which the parts of a URL point into. A host without a port is accepted, and
 * `*lacks_port` says so. A host never holds a space or a control character. */
bool address_parse(struct address *address, const char *word, struct address_syntax syntax,
                   bool *lacks_port, struct fault *fault);

/* A number, a service's name, or a range where the syntax takes one. */
bool address_parse_port(struct address *address, const char *word, struct address_syntax syntax,
                        struct fault *fault);

bool address_set_host(struct address *address, const char *host, struct fault *fault);

#endif
