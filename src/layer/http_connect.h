/* HTTP's CONNECT with Basic authentication, behind proxy.h. */
#ifndef LAYER_HTTP_CONNECT_H
#define LAYER_HTTP_CONNECT_H

#include "layer/proxy.h"

void http_connect_add_request(const struct proxy_talk *talk, struct text *request);
struct parsed http_connect_read_reply(struct proxy_talk *talk, struct bytes reply,
                                      struct fault *fault);

#endif
