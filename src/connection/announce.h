/* The lines that tell where a rule listens and who is on the other end. */
#ifndef CONNECTION_ANNOUNCE_H
#define CONNECTION_ANNOUNCE_H

#include "connection/rule.h"
#include "transport/opener.h"

/* The start-up line, unless it is unwanted. What a client can't do without is always printed: a
 * port that the system chose, and the pin of a throwaway certificate. */
void announce_listener(struct log *log, const struct rule *rule, const struct listener *listener);
void announce_pin(struct log *log, const struct rule *rule);

/* What loading the rules has left to say, if anything. */
void announce_notice(struct log *log, const struct rule_set *set);

/* With -v. */
void announce_client(struct log *log, const struct listener *listener, struct log_subject client);
void announce_opened(const struct opener *opener, struct log_subject subject);

/* "Connection to ... succeeded!", for a dial that did. */
void announce_add_success(struct text *text, const struct opener *opener);

/* That --wait goes on after this failure. */
void announce_wait(struct log *log, const struct fault *fault);

#endif
