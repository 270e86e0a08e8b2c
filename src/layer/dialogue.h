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

static inline struct bytes bytes_of(const char *string)
{
    return (struct bytes){string, strlen(string)};
}

/* What follows the first `size` bytes; empty if there are no more. */
static inline struct bytes bytes_from(struct bytes input, size_t size)
{
    size = size_min(size, input.size);
    return (struct bytes){input.data + size, input.size - size};
}

/* What precedes the first `end`; all if there is none. */
static inline struct bytes bytes_until(struct bytes input, char end)
{
    const char *found = memchr(input.data, end, input.size);

    return (struct bytes){input.data, found != NULL ? (size_t)(found - input.data) : input.size};
}

static inline bool bytes_start(struct bytes input, const char *prefix)
{
    return input.size >= strlen(prefix) && bytes_may_start(input, prefix, strlen(prefix));
}

/* Whether the line is these words, in any case, or starts with them and a space. */
bool bytes_start_words(struct bytes line, const char *words);

static inline uint32_t bytes_u32(struct bytes input, size_t index)
{
    return (uint32_t)bytes_u16(input, index) << 16 | bytes_u16(input, index + 2);
}

/* A number of up to four bytes, the lowest first. */
uint32_t bytes_little_endian(struct bytes input, size_t index, size_t size);
void text_add_little_endian(struct text *text, size_t value, size_t size);

#endif
