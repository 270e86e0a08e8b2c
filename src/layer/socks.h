/* SOCKS 4, 4a and 5 (RFC 1928, RFC 1929), behind proxy.h. */
#ifndef LAYER_SOCKS_H
#define LAYER_SOCKS_H

#include "layer/proxy.h"

void socks4_add_request(const struct proxy_talk *talk, struct text *request);
struct parsed socks4_read_reply(struct proxy_talk *talk, struct bytes reply, struct fault *fault);

void socks5_add_request(const struct proxy_talk *talk, struct text *request);
struct parsed socks5_read_reply(struct proxy_talk *talk, struct bytes reply, struct fault *fault);

#endif
