/* Who a socket or its file belongs to. */
#ifndef UTIL_OWNER_H
#define UTIL_OWNER_H

#include <stdint.h>

#include "util/fault.h"

struct owner {
    const char *name; /* USER or USER:GROUP; NULL to leave it to whoever makes it */
    int64_t user;
    int64_t group;
};

/* Looks the ids up, if it has a name. Each part may be a number. A user alone stands for that
 * user's own group too. Blocks; any thread may call it. */
bool owner_find(struct owner *owner, struct fault *fault);

/* Does not follow a link. A group that the file has from its directory stays, unless the name has
 * one. False with errno set on failure. */
bool owner_give_file(const struct owner *owner, const char *path);

#endif
