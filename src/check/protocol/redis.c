/* Redis and Valkey: PING, after AUTH if the URL has a password. */
#include "check/protocol/schemes.h"

enum { AWAITS_PONG, AWAITS_LOGIN };

static void add_argument(struct text *output, struct bytes encoded)
{
    char buffer[URL_MAX];
    struct text argument = text_on(buffer, sizeof buffer);

    url_add_decoded(&argument, encoded);
    text_add(output, "$%zu\r\n", argument.length);
    text_add_bytes(output, argument.data, argument.length);
    text_add(output, "\r\n");
}

static void ping(struct dialogue *dialogue)
{
    text_add(&dialogue->output, "*1\r\n$4\r\nPING\r\n");
    dialogue->stage = AWAITS_PONG;
}

static void begin(struct probe *probe)
{
    const struct url *url = &probe->question.address->url;
    struct text *output = &probe->dialogue.output;

    if (url->password.size == 0) {
        ping(&probe->dialogue);
        return;
    }
    text_add(output, "*%d\r\n$4\r\nAUTH\r\n", url->user.size > 0 ? 3 : 2);
    if (url->user.size > 0)
        add_argument(output, url->user);
    add_argument(output, url->password);
    probe->dialogue.stage = AWAITS_LOGIN;
}

/* A server that doesn't know AUTH quotes its arguments, so the error is cut at its first quote. */
static struct parsed refuse_login(struct dialogue *dialogue, struct bytes error)
{
    const struct parsed parsed =
        dialogue_refused(dialogue, bytes_until(bytes_until(error, '\''), '`'));

    fault_add_context(dialogue->fault, "AUTH");
    return parsed;
}

static struct parsed read_reply(struct dialogue *dialogue, struct bytes input)
{
    struct bytes line;
    const struct parsed parsed = dialogue_line(input, &line);
    const struct bytes words = bytes_from(line, 1);
    const bool is_error = input.data[0] == '-';

    if (!is_error && input.data[0] != '+')
        return dialogue_foreign(dialogue, "Redis", bytes_until(input, '\n'));
    if (parsed.state != PARSED_WHOLE)
        return parsed;
    if (dialogue->stage == AWAITS_LOGIN) {
        if (is_error)
            return refuse_login(dialogue, words);
        ping(dialogue);
        return parsed;
    }
    dialogue_remark(dialogue, words);
    if (bytes_start_words(line, "+PONG") ||
        (bytes_start_words(line, "-NOAUTH") &&
         probe_question(dialogue)->address->url.password.size == 0))
        return dialogue_succeed(dialogue, parsed);
    return is_error ? dialogue_refused(dialogue, words) : dialogue_foreign(dialogue, "Redis", line);
}

const struct check_protocol check_redis = {.begin = begin, .read = read_reply, .sends_login = true};
