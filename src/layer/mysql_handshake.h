/* The connection phase of MySQL and MariaDB. A server blocks a host that abandons this phase too
 * often, but not one that is denied access. So checks and STARTTLS both see it to its end, as the
 * user "aerelay" without a password. */
#ifndef LAYER_MYSQL_HANDSHAKE_H
#define LAYER_MYSQL_HANDSHAKE_H

#include "layer/dialogue.h"

/* Fails if an error comes instead. The server's version becomes the remark. */
struct parsed mysql_read_greeting(struct dialogue *dialogue, struct bytes input, bool *offers_tls);

void mysql_add_tls_request(struct text *output);
void mysql_add_login(struct text *output, bool is_after_tls_request);

/* Succeeds once the login is granted or denied, and fails if the server can serve nobody. It counts
 * its rounds in the dialogue's stage. */
dialogue_reader mysql_read_login_reply;

#endif
