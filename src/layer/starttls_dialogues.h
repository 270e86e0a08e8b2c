/* How each protocol asks to go on in TLS. A dialogue succeeds with the server's consent. */
#ifndef LAYER_STARTTLS_DIALOGUES_H
#define LAYER_STARTTLS_DIALOGUES_H

#include "layer/dialogue.h"

struct starttls_dialogue {
    struct bytes opening; /* empty where the server speaks first */
    dialogue_reader *read;
};

extern const struct starttls_dialogue starttls_smtp;
extern const struct starttls_dialogue starttls_imap;
extern const struct starttls_dialogue starttls_pop3;
extern const struct starttls_dialogue starttls_ftp;
extern const struct starttls_dialogue starttls_postgres;
extern const struct starttls_dialogue starttls_mysql;

/* As dialogue_feed, but fails if anything follows the consent: whoever is on the path could have
 * put it there, and it would pass for a part of the encrypted stream. */
enum parsed_state starttls_feed(const struct starttls_dialogue *kind, struct dialogue *dialogue,
                                struct bytes *input);

#endif
