/* The PROXY protocol's header, which tells a server who the client is. */
#ifndef LAYER_PROXY_HEADER_H
#define LAYER_PROXY_HEADER_H

#include "layer/parsed.h"
#include "util/ip.h"

enum { PROXY_HEADER_MAX = 4096 };

enum proxy_version { PROXY_NO_HEADER, PROXY_V1, PROXY_V2 };

/* Both are of one family, or the header names no addresses and neither is set. */
struct proxy_header {
    union ip source;
    union ip destination;
};

void proxy_header_add(const struct proxy_header *header, enum proxy_version version,
                      struct text *text);

/* Takes either version. */
struct parsed proxy_header_parse(struct proxy_header *header, struct bytes input,
                                 struct fault *fault);

#endif
