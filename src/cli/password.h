/* The proxy's password. It never comes from a command line, which others can read. */
#ifndef CLI_PASSWORD_H
#define CLI_PASSWORD_H

#include "layer/proxy.h"

struct password {
    bool is_set;
    char text[PROXY_CREDENTIAL_MAX + 2];
};

/* From the environment, or else, with `may_ask`, from the terminal. Does nothing once it is set. */
bool password_obtain(struct password *password, const char *user, bool may_ask,
                     struct fault *fault);

#endif
