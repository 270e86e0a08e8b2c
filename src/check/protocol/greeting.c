/* SMTP, FTP, POP3 and IMAP: a positive greeting, and then the command to leave. After STARTTLS the
 * greeting is past, and the reply to that command shows that the server has accepted our TLS. */
#include "check/protocol/schemes.h"
#include "layer/replies.h"

static void leave_if_upgraded(struct probe *probe, const char *command)
{
    if (probe->question.address->starttls != NULL)
        text_add(&probe->dialogue.output, "%s\r\n", command);
}

static struct parsed read_reply(struct dialogue *dialogue, reply_reader *read, const char *command,
                                struct bytes input)
{
    struct reply reply = {0};
    const struct parsed parsed = reply_require(dialogue, read, input, &reply);

    if (reply.is_last && probe_question(dialogue)->address->starttls == NULL)
        text_add(&dialogue->output, "%s\r\n", command);
    return reply.is_last && reply.is_positive ? dialogue_succeed(dialogue, parsed) : parsed;
}

static void begin_with_quit(struct probe *probe)
{
    leave_if_upgraded(probe, "QUIT");
}

static void begin_imap(struct probe *probe)
{
    leave_if_upgraded(probe, IMAP_TAG " LOGOUT");
}

static struct parsed read_smtp(struct dialogue *dialogue, struct bytes input)
{
    return read_reply(dialogue, reply_read_smtp, "QUIT", input);
}

static struct parsed read_ftp(struct dialogue *dialogue, struct bytes input)
{
    return read_reply(dialogue, reply_read_ftp, "QUIT", input);
}

static struct parsed read_pop3(struct dialogue *dialogue, struct bytes input)
{
    return read_reply(dialogue, reply_read_pop3, "QUIT", input);
}

static struct parsed read_imap(struct dialogue *dialogue, struct bytes input)
{
    const bool is_upgraded = probe_question(dialogue)->address->starttls != NULL;

    return read_reply(dialogue, is_upgraded ? reply_read_imap : reply_read_imap_greeting,
                      IMAP_TAG " LOGOUT", input);
}

const struct check_protocol check_smtp = {
    .begin = begin_with_quit, .read = read_smtp, .starttls = &starttls_smtp};
const struct check_protocol check_ftp = {
    .begin = begin_with_quit, .read = read_ftp, .starttls = &starttls_ftp};
const struct check_protocol check_pop3 = {
    .begin = begin_with_quit, .read = read_pop3, .starttls = &starttls_pop3};
const struct check_protocol check_imap = {
    .begin = begin_imap, .read = read_imap, .starttls = &starttls_imap};
