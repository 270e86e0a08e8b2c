/* The contract of net/parsed.h, for every parser of a message that starts a stream. */
#ifndef FUZZ_MESSAGE_H
#define FUZZ_MESSAGE_H

#include "fuzz.h"
#include "layer/parsed.h"

/* Must start from the same state each time. */
typedef struct parsed message_parser(void *context, struct bytes input, struct fault *fault);

/* Parses a copy, so that a read past `size` is caught. A peer's bytes must not reach a terminal. */
static inline struct parsed parse_prefix(message_parser *parse, void *context, const char *data,
                                         size_t size)
{
    char *copy = malloc(size);
    struct fault fault = blank_fault();

    REQUIRE(copy != NULL);
    const struct parsed parsed =
        parse(context, (struct bytes){memcpy(copy, data, size), size}, &fault);
    free(copy);
    if (parsed.state == PARSED_BAD) {
        check_fault(&fault, STATUS_REFUSED);
        for (const char *at = fault.text; *at != '\0'; at++)
            REQUIRE((unsigned char)*at >= ' ' && *at != 0x7f);
    }
    return parsed;
}

/* However the stream is cut, the verdict is the same, and no byte after the message counts. The
 * last call of `parse` gets exactly the message, if there is a whole one. */
static inline struct parsed check_message(message_parser *parse, void *context, struct bytes input,
                                          size_t size_max)
{
    if (input.size == 0)
        return parsed_part();
    const struct parsed all = parse_prefix(parse, context, input.data, input.size);
    const size_t size = all.state == PARSED_WHOLE ? all.size : input.size;

    REQUIRE(size > 0 && size <= input.size);
    REQUIRE(all.state != PARSED_PART || size < size_max);
    for (size_t missing = 1; missing < size; missing += 1 + missing / 16) {
        const struct parsed part = parse_prefix(parse, context, input.data, size - missing);

        REQUIRE(part.state == PARSED_PART || (part.state == PARSED_BAD && all.state == PARSED_BAD));
    }
    if (all.state == PARSED_WHOLE) {
        const struct parsed exact = parse_prefix(parse, context, input.data, size);

        REQUIRE(exact.state == PARSED_WHOLE && exact.size == size && size <= size_max);
    }
    return all;
}

#endif
