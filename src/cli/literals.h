/* The values of options that have a notation of their own. Each parser takes the whole word or
 * nothing, and is false if it can't. */
#ifndef CLI_LITERALS_H
#define CLI_LITERALS_H

#include "layer/tls/tls.h"
#include "util/access.h"

/* nc's keywords, or a number up to 255. */
bool literal_tos(const char *word, int64_t *value);

/* "10.0.0.0/8", "::1". */
bool literal_network(const char *word, struct network *network);

/* "sha256:HEX", in either case, with or without colons between the bytes. */
bool literal_pin(const char *word, struct tls_pin *pin);

/* Replaces \r \n \t \\ and \xHH in place. A word with any other escape is left as it was. */
bool literal_unescape(char *word, struct bytes *text);

#endif
