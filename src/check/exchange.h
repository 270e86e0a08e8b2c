/* A probe on a stream, with the buffers for what it sends and hears. */
#ifndef CHECK_EXCHANGE_H
#define CHECK_EXCHANGE_H

#include "check/protocol/probe.h"
#include "io/stream.h"
#include "net/endpoint.h"

struct exchange {
    struct probe probe;
    enum parsed_state verdict;
    struct fault fault; /* with PARSED_BAD */
    size_t held;        /* bytes of input that are no whole message yet */
    char input[DIALOGUE_MAX];
    char output[PROBE_REQUEST_MAX];
};

/* What a check asks at this address, or NULL if it is a plain one. */
const struct check_protocol *exchange_protocol(const struct address *address,
                                               const struct rule_options *options);

/* Borrows the endpoint, and the matcher if there is one. NULL when memory is short. Free it. */
struct exchange *exchange_new(const struct check_protocol *protocol,
                              const struct endpoint *endpoint, struct matcher *matcher);

/* What to send next. It is valid until the next read. */
struct bytes exchange_take_output(struct exchange *exchange);

/* Reads once. IO_DONE means that there is a verdict. */
struct io_result exchange_read(struct exchange *exchange, struct stream *stream);

#endif
