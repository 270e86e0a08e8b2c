/* What a parser makes of the first bytes of a stream. */
#ifndef LAYER_PARSED_H
#define LAYER_PARSED_H

#include "util/bytes.h"

enum parsed_state { PARSED_BAD, PARSED_PART, PARSED_WHOLE };

/* With PARSED_PART every byte given belongs to the message, so none is ever taken from the data
 * that follows it. */
struct parsed {
    enum parsed_state state;
    size_t size; /* of a whole message */
};

static inline struct parsed parsed_part(void)
{
    return (struct parsed){PARSED_PART, 0};
}

/* Whole if the input has that many bytes. */
static inline struct parsed parsed_size(struct bytes input, size_t size)
{
    return input.size >= size ? (struct parsed){PARSED_WHOLE, size} : parsed_part();
}

#define PARSED_FAIL_ERRNO(fault, ...) \
    (fault_record(fault, STATUS_REFUSED, __VA_ARGS__), (struct parsed){PARSED_BAD, 0})
#define PARSED_FAIL(fault, ...) PARSED_FAIL_ERRNO(fault, 0, __VA_ARGS__)

#endif
