#include "check/exchange.h"

#include <stdlib.h>

#include "check/protocol/schemes.h"
#include "layer/options.h"

/* --closed needs no answer, and so asks only a server that would mind being left. */
const struct check_protocol *exchange_protocol(const struct address *address,
                                               const struct rule_options *options)
{
    const struct scheme *scheme = address->url.scheme;

    if (scheme == NULL || scheme->protocol == NULL || options->send.data != NULL)
        return NULL;
    return !options->closed || scheme->protocol->must_finish ? scheme->protocol : NULL;
}

struct exchange *exchange_new(const struct check_protocol *protocol,
                              const struct endpoint *endpoint, struct matcher *matcher)
{
    const struct question question = {.address = &endpoint->address,
                                      .statuses = endpoint->options->statuses,
                                      .headers = endpoint->options->headers,
                                      .matcher = matcher};
    struct exchange *exchange = malloc(sizeof *exchange);

    if (exchange == NULL)
        return NULL;
    exchange->verdict = PARSED_PART;
    exchange->held = 0;
    probe_begin(&exchange->probe, protocol, &question,
                text_on(exchange->output, sizeof exchange->output), &exchange->fault);
    return exchange;
}

struct bytes exchange_take_output(struct exchange *exchange)
{
    const struct bytes output = {exchange->output, exchange->probe.dialogue.output.length};

    exchange->probe.dialogue.output.length = 0;
    return output;
}

struct io_result exchange_read(struct exchange *exchange, struct stream *stream)
{
    struct io_result result = stream_read(stream, exchange->input + exchange->held,
                                          sizeof exchange->input - exchange->held);

    if (result.state != IO_DONE)
        return result;
    struct bytes unread = {exchange->input, exchange->held + result.bytes};
    exchange->verdict = probe_feed(&exchange->probe, &unread);
    memmove(exchange->input, unread.data, unread.size);
    exchange->held = unread.size;
    if (exchange->verdict == PARSED_PART)
        result.state = IO_WANT_READ;
    return result;
}
