/* --user. */
#ifndef SERVER_PRIVILEGES_H
#define SERVER_PRIVILEGES_H

#include "util/fault.h"

/* Both take a name or a number, and do nothing for NULL. */
bool privileges_check(const char *user, struct fault *fault);

/* Becomes the user for good, with that user's groups alone. */
bool privileges_drop(const char *user, struct fault *fault);

#endif
