#include "layer/starttls_dialogues.h"

#include "layer/mysql_handshake.h"
#include "layer/replies.h"

#define NOT_OFFERED "the server doesn't offer TLS"

enum { AWAITS_GREETING };

/* The greeting, then one command, whose positive reply is the consent. */
static struct parsed ask(struct dialogue *dialogue, reply_reader *read, const char *command,
                         struct bytes input)
{
    const bool has_asked = dialogue->stage != AWAITS_GREETING;
    struct reply reply = {0};
    const struct parsed parsed = reply_require(dialogue, read, input, &reply);

    if (parsed.state == PARSED_BAD && has_asked)
        fault_add_context(dialogue->fault, NOT_OFFERED);
    if (parsed.state != PARSED_WHOLE || !reply.is_last)
        return parsed;
    if (has_asked)
        return dialogue_succeed(dialogue, parsed);
    text_add(&dialogue->output, "%s\r\n", command);
    return parsed;
}

/* RFC 3207. The reply to EHLO lists the extensions. */
static struct parsed read_smtp(struct dialogue *dialogue, struct bytes input)
{
    enum { AWAITS_OFFER = AWAITS_GREETING + 1, HAS_OFFER, AWAITS_CONSENT };
    struct reply reply = {0};

    if (dialogue->stage == AWAITS_GREETING || dialogue->stage == AWAITS_CONSENT)
        return ask(dialogue, reply_read_smtp, "EHLO localhost", input);
    const struct parsed parsed = reply_read_smtp(dialogue, input, &reply);
    if (parsed.state != PARSED_WHOLE)
        return parsed;
    if (!reply.is_positive)
        return dialogue_refused(dialogue, reply.line);
    if (bytes_start_words(bytes_from(reply.line, strlen("250-")), "STARTTLS"))
        dialogue->stage = HAS_OFFER;
    if (!reply.is_last)
        return parsed;
    if (dialogue->stage != HAS_OFFER)
        return PARSED_FAIL(dialogue->fault, NOT_OFFERED);
    text_add(&dialogue->output, "STARTTLS\r\n");
    dialogue->stage = AWAITS_CONSENT;
    return parsed;
}

/* RFC 9051, 6.2.1. After PREAUTH the command is not allowed, and the server refuses it. */
static struct parsed read_imap(struct dialogue *dialogue, struct bytes input)
{
    return ask(dialogue,
               dialogue->stage == AWAITS_GREETING ? reply_read_imap_greeting : reply_read_imap,
               IMAP_TAG " STARTTLS", input);
}

/* RFC 2595, 4. */
static struct parsed read_pop3(struct dialogue *dialogue, struct bytes input)
{
    return ask(dialogue, reply_read_pop3, "STLS", input);
}

/* RFC 4217, 4. */
static struct parsed read_ftp(struct dialogue *dialogue, struct bytes input)
{
    return ask(dialogue, reply_read_ftp, "AUTH TLS", input);
}

/* SSLRequest is answered with one letter, or with an error by a server that can't start a backend.
 */
static struct parsed read_postgres(struct dialogue *dialogue, struct bytes input)
{
    switch (input.data[0]) {
    case 'S':
        return dialogue_succeed(dialogue, parsed_size(input, 1));
    case 'N':
        return PARSED_FAIL(dialogue->fault, NOT_OFFERED);
    case 'E':
        return PARSED_FAIL(dialogue->fault,
                           "the server answered the request for TLS with an error");
    default:
        return dialogue_foreign(dialogue, "PostgreSQL", input);
    }
}

/* The greeting is the consent. Without it the handshake is still finished, and only then fails. */
static struct parsed read_mysql(struct dialogue *dialogue, struct bytes input)
{
    bool offers_tls = false;

    if (dialogue->stage != AWAITS_GREETING) {
        const struct parsed parsed = mysql_read_login_reply(dialogue, input);

        return dialogue->has_succeeded ? PARSED_FAIL(dialogue->fault, NOT_OFFERED) : parsed;
    }
    const struct parsed parsed = mysql_read_greeting(dialogue, input, &offers_tls);
    if (parsed.state != PARSED_WHOLE)
        return parsed;
    if (offers_tls) {
        mysql_add_tls_request(&dialogue->output);
        return dialogue_succeed(dialogue, parsed);
    }
    mysql_add_login(&dialogue->output, false);
    dialogue->stage++;
    return parsed;
}

const struct starttls_dialogue starttls_smtp = {{"", 0}, read_smtp};
const struct starttls_dialogue starttls_imap = {{"", 0}, read_imap};
const struct starttls_dialogue starttls_pop3 = {{"", 0}, read_pop3};
const struct starttls_dialogue starttls_ftp = {{"", 0}, read_ftp};
const struct starttls_dialogue starttls_postgres = {{"\0\0\0\x08\x04\xd2\x16\x2f", 8},
                                                    read_postgres};
const struct starttls_dialogue starttls_mysql = {{"", 0}, read_mysql};

enum parsed_state starttls_feed(const struct starttls_dialogue *kind, struct dialogue *dialogue,
                                struct bytes *input)
{
    const enum parsed_state state = dialogue_feed(dialogue, kind->read, input);

    if (state == PARSED_WHOLE && input->size > 0)
        return PARSED_FAIL(dialogue->fault, "the server sent bytes between its consent and the "
                                            "TLS handshake")
            .state;
    return state;
}
