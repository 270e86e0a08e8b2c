/* The lines about listening and connecting, in the words of nc, which scripts look for. */
#ifndef NET_NC_MESSAGES_H
#define NET_NC_MESSAGES_H

#include "net/listener.h"

/* `peer` is the address that the target's name led to; it may be NULL or not set. */

/* Turns a cause into "connect to HOST port 80 (tcp) failed: CAUSE". */
void nc_blame(struct fault *fault, const struct address *target, const union ip *peer);

/* "Connection to HOST 80 port [tcp/http] succeeded!"; when numeric, the service is "*". */
void nc_add_success(struct text *text, const struct address *target, const union ip *peer,
                    bool numeric);

/* "HOST PORT", or a Unix socket's path. */
void nc_add_place(struct text *text, const struct listener *listener, const union ip *ip);

#endif
