#include "layer/replies.h"

#include <ctype.h>

enum { CODE_SIZE = 3 };

/* Whether the line agrees, as far as it goes, with three digits and a space or a hyphen. */
static bool may_be_numbered(struct bytes line)
{
    for (size_t i = 0; i < size_min(line.size, CODE_SIZE); i++) {
        if (!isdigit((int)bytes_at(line, i)))
            return false;
    }
    return line.size <= CODE_SIZE || line.data[CODE_SIZE] == ' ' || line.data[CODE_SIZE] == '-';
}

/* 0 if the line has none. */
static unsigned code_of(struct bytes line)
{
    unsigned code = 0;

    if (line.size < CODE_SIZE || !may_be_numbered(line))
        return 0;
    for (size_t i = 0; i < CODE_SIZE; i++)
        code = 10 * code + (bytes_at(line, i) - '0');
    return code;
}

/* A hyphen after the code announces more lines. In FTP (RFC 959, 4.2) these may be any text, up to
 * one with the same code. In SMTP (RFC 5321, 4.2) each has a code, and a late refusal counts. */
static struct parsed read_numbered(struct dialogue *dialogue, const char *protocol,
                                   bool is_free_text, struct bytes input, struct reply *reply)
{
    const struct parsed parsed = dialogue_line(input, &reply->line);
    const struct bytes line = reply->line;
    const unsigned code = code_of(line);

    if (!is_free_text && (parsed.state == PARSED_WHOLE ? code == 0 : !may_be_numbered(line)))
        return dialogue_foreign(dialogue, protocol, input);
    if (parsed.state != PARSED_WHOLE)
        return parsed;
    if (!is_free_text)
        dialogue->reply_code = code;
    reply->is_positive = dialogue->reply_code / 100 == 2;
    reply->is_last =
        code == dialogue->reply_code && (line.size == CODE_SIZE || line.data[CODE_SIZE] == ' ');
    if (reply->is_last)
        dialogue->reply_code = 0;
    return parsed;
}

struct parsed reply_read_smtp(struct dialogue *dialogue, struct bytes input, struct reply *reply)
{
    return read_numbered(dialogue, "SMTP", false, input, reply);
}

struct parsed reply_read_ftp(struct dialogue *dialogue, struct bytes input, struct reply *reply)
{
    return read_numbered(dialogue, "FTP", dialogue->reply_code != 0, input, reply);
}

struct parsed reply_read_pop3(struct dialogue *dialogue, struct bytes input, struct reply *reply)
{
    if (!bytes_may_start(input, "+OK", strlen("+OK")) &&
        !bytes_may_start(input, "-ERR", strlen("-ERR")))
        return dialogue_foreign(dialogue, "POP3", input);
    reply->is_positive = input.data[0] == '+';
    reply->is_last = true;
    return dialogue_line(input, &reply->line);
}

struct parsed reply_read_imap_greeting(struct dialogue *dialogue, struct bytes input,
                                       struct reply *reply)
{
    const struct parsed parsed = dialogue_line(input, &reply->line);

    if (!bytes_may_start(input, "* ", strlen("* ")))
        return dialogue_foreign(dialogue, "IMAP", input);
    reply->is_positive =
        bytes_start_words(reply->line, "* OK") || bytes_start_words(reply->line, "* PREAUTH");
    reply->is_last = true;
    return parsed;
}

struct parsed reply_read_imap(struct dialogue *dialogue, struct bytes input, struct reply *reply)
{
    const struct parsed parsed = dialogue_line(input, &reply->line);

    reply->is_last = bytes_may_start(input, IMAP_TAG " ", strlen(IMAP_TAG " "));
    if (!reply->is_last && !bytes_may_start(input, "* ", strlen("* ")))
        return dialogue_foreign(dialogue, "IMAP", input);
    reply->is_positive = !reply->is_last || bytes_start_words(reply->line, IMAP_TAG " OK");
    return parsed;
}

struct parsed reply_require(struct dialogue *dialogue, reply_reader *read, struct bytes input,
                            struct reply *reply)
{
    const struct parsed parsed = read(dialogue, input, reply);

    if (parsed.state != PARSED_WHOLE) {
        reply->is_last = false;
        return parsed;
    }
    if (!reply->is_positive)
        return dialogue_refused(dialogue, reply->line);
    dialogue_remark(dialogue, reply->line);
    dialogue->stage += reply->is_last;
    return parsed;
}
