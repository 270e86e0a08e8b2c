#ifndef UTIL_BASE64_H
#define UTIL_BASE64_H

#include "util/text.h"

/* RFC 4648, with padding. */
void base64_add(struct text *text, struct bytes input);

#endif
