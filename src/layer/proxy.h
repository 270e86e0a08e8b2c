/* Asking a SOCKS or HTTP proxy for a tunnel. No I/O happens here: send each request, give the
 * reply to proxy_read_reply, and repeat until the stage is PROXY_DONE. */
#ifndef LAYER_PROXY_H
#define LAYER_PROXY_H

#include "layer/parsed.h"
#include "util/address.h"

enum { PROXY_CREDENTIAL_MAX = 255, PROXY_MESSAGE_MAX = 8192 };

enum proxy_kind { PROXY_NONE, PROXY_SOCKS4, PROXY_SOCKS5, PROXY_CONNECT };

struct proxy_options {
    enum proxy_kind kind;
    struct address address;
    const char *user;     /* or NULL */
    const char *password; /* set with user, except for SOCKS4 */
};

enum proxy_stage { PROXY_GREETING, PROXY_LOGIN, PROXY_TUNNEL, PROXY_DONE };

struct proxy_talk {
    const struct proxy_options *options;
    const struct address *target;
    enum proxy_stage stage;
};

struct proxy_talk proxy_begin(const struct proxy_options *options, const struct address *target);
void proxy_add_request(const struct proxy_talk *talk, struct text *request);

/* A whole reply moves the talk to its next stage. */
struct parsed proxy_read_reply(struct proxy_talk *talk, struct bytes reply, struct fault *fault);

#endif
