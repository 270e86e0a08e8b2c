/* The reply lines of SMTP, FTP, IMAP and POP3, for checks and for STARTTLS alike. Each reader takes
 * one line, and fails only if that is not of its protocol. */
#ifndef LAYER_REPLIES_H
#define LAYER_REPLIES_H

#include "layer/dialogue.h"

/* The tag of every IMAP command; only one is ever outstanding. */
#define IMAP_TAG "a"

struct reply {
    struct bytes line;
    bool is_positive; /* 2xx, OK, PREAUTH or +OK */
    bool is_last;     /* of its reply */
};

typedef struct parsed reply_reader(struct dialogue *dialogue, struct bytes input,
                                   struct reply *reply);

reply_reader reply_read_smtp;
reply_reader reply_read_ftp;
reply_reader reply_read_pop3;
reply_reader reply_read_imap_greeting;

/* The reply to a command. Untagged lines are positive, and never the last. */
reply_reader reply_read_imap;

/* Reads a line of a reply that has to be positive, and fails with the line if it is not. The last
 * line moves the dialogue to its next stage. */
struct parsed reply_require(struct dialogue *dialogue, reply_reader *read, struct bytes input,
                            struct reply *reply);

#endif
