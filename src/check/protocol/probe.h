/* Asking a service whether it is ready, in its own protocol. No I/O happens here. */
#ifndef CHECK_PROTOCOL_PROBE_H
#define CHECK_PROTOCOL_PROBE_H

#include "layer/starttls_dialogues.h"
#include "util/address.h"
#include "util/matcher.h"
#include "util/url.h"

/* Holds any request, given URL_MAX and HTTP_HEADERS_MAX. */
enum { PROBE_REQUEST_MAX = 64 * 1024 };

/* All of it is borrowed. */
struct question {
    const struct address *address; /* with a URL. After STARTTLS, the greeting is past. */
    const char *statuses;          /* --status, or NULL */
    struct word_list headers;
    struct matcher *matcher; /* --expect, or NULL */
};

struct probe {
    struct dialogue dialogue;
    const struct check_protocol *protocol;
    struct question question;
    uint64_t body_left; /* of a body of known size, or of its current chunk */
};

struct check_protocol {
    void (*begin)(struct probe *probe); /* adds the first request, if there is one */
    dialogue_reader *read;
    const struct starttls_dialogue *starttls;    /* or NULL */
    bool (*asks_for_tls)(const struct url *url); /* optional: though its scheme is plain */
    bool has_body;    /* its reader gives --expect the body; otherwise every reply is searched */
    bool sends_login; /* the URL's user or password */
    bool must_finish; /* the server holds it against a client that leaves early */
};

/* `output` needs PROBE_REQUEST_MAX bytes. Go on as layer/dialogue.h says. */
void probe_begin(struct probe *probe, const struct check_protocol *protocol,
                 const struct question *question, struct text output, struct fault *fault);

/* As dialogue_feed. Success means that the service is ready and that --expect is met. */
enum parsed_state probe_feed(struct probe *probe, struct bytes *input);

/* For a fault of the stream: adds how far the service had got, and the input that was left over. */
void probe_add_progress(const struct probe *probe, struct bytes unread, struct text *text);

/* For readers. */
const struct question *probe_question(struct dialogue *dialogue);
struct parsed probe_mismatch(struct dialogue *dialogue);

#endif
