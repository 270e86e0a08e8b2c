/* The passwords of a proxy and of keys. They never come from a command line, which others can read.
 */
#ifndef CLI_PASSWORD_H
#define CLI_PASSWORD_H

#include "layer/proxy.h"
#include "layer/tls/tls.h"

struct password {
    bool is_set;
    char text[PROXY_CREDENTIAL_MAX + 2];
};

/* From the environment, or else, with `may_ask`, from the terminal. Does nothing once it is set. */
bool password_obtain(struct password *password, const char *user, bool may_ask,
                     struct fault *fault);

/* Moves the keys' passphrase out of the environment, so that no command inherits it. Without one,
 * the terminal will be asked. Call it before any thread starts. */
struct tls_passphrases password_take_for_keys(char copy[TLS_PASSPHRASE_SIZE]);

#endif
