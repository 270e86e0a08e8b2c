/* A client's side of an exchange of requests and replies. No I/O happens here: send the output,
 * feed what comes back, and repeat until there is a verdict. */
#ifndef LAYER_DIALOGUE_H
#define LAYER_DIALOGUE_H

#include "layer/parsed.h"

enum {
    DIALOGUE_MAX = 64 * 1024, /* of all replies together, but for a body */
    DIALOGUE_QUOTED = 120,    /* of a server's words, in a message */
    DIALOGUE_REMARK_SIZE = 4 * DIALOGUE_QUOTED + sizeof "...",
};

struct dialogue {
    struct text output; /* to send next; after a verdict, the parting words */
    struct fault *fault;
    unsigned stage;      /* the reader's own; starts at 0 */
    unsigned reply_code; /* of a numbered reply whose last line is still to come */
    size_t heard;
    bool is_in_body; /* what comes now doesn't count against DIALOGUE_MAX */
    bool has_succeeded;
    char remark[DIALOGUE_REMARK_SIZE]; /* the server's most telling words so far, escaped */
};

/* Takes one message, or one line of it, off the front of the input, which is not empty. */
typedef struct parsed dialogue_reader(struct dialogue *dialogue, struct bytes input);

/* Gives the reader each whole message, and moves the input past them. PARSED_WHOLE means success.
 * With PARSED_PART, less than DIALOGUE_MAX is left: feed that again with what follows it. */
enum parsed_state dialogue_feed(struct dialogue *dialogue, dialogue_reader *read,
                                struct bytes *input);

/* The rest is for readers. */

/* The first line, without its CR LF or LF. While that has not come, all of the input. */
struct parsed dialogue_line(struct bytes input, struct bytes *line);

void dialogue_remark(struct dialogue *dialogue, struct bytes words);

/* Ends the dialogue with this message, and returns it. */
struct parsed dialogue_succeed(struct dialogue *dialogue, struct parsed message);

/* Fails with the server's own reason. */
struct parsed dialogue_refused(struct dialogue *dialogue, struct bytes reason);

/* Fails because the input is not the named protocol. */
struct parsed dialogue_foreign(struct dialogue *dialogue, const char *protocol, struct bytes input);

#endif
