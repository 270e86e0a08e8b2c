/* All that a server says before TLS. Nothing may follow its consent. */
#include "dialogue.h"
#include "util/list.h"

static enum parsed_state feed(struct run *run, struct bytes *input)
{
    return starttls_feed(run->probe.protocol->starttls, &run->probe.dialogue, input);
}

static void talk(struct run *run, const char *scheme, struct bytes input, size_t step)
{
    run->probe = (struct probe){
        .protocol = scheme_find(scheme)->protocol,
        .dialogue = {.output = text_on(run->output, sizeof run->output), .fault = &run->fault}};
    feed_in_steps(run, feed, input, step);
}

static void fuzz(struct bytes input)
{
    static const char *const schemes[] = {"smtp", "ftp", "imap", "pop3", "postgres", "mysql"};
    static struct run at_once;
    static struct run by_bytes;
    const char *scheme = schemes[take_choice(&input) % COUNT(schemes)];

    talk(&at_once, scheme, input, input.size);
    talk(&by_bytes, scheme, input, 1);
    if (by_bytes.state == PARSED_WHOLE && by_bytes.used < input.size)
        REQUIRE(at_once.state == PARSED_BAD);
    else
        require_same(&at_once, &by_bytes);
}
