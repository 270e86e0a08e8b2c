/* AMQP 0-9-1: the protocol header, which a broker answers with Connection.Start. */
#include "check/protocol/schemes.h"

#define PROTOCOL_HEADER "AMQP\0\0\x09\x01"
#define METHOD_ON_CHANNEL_0 "\x01\0\0"

enum { PROTOCOL_HEADER_SIZE = 8, SIZE_AT = 3, FRAME_HEADER_SIZE = 7, FRAME_END = 0xce };

/* A class and one of its methods. */
enum { CONNECTION_START = 10 << 16 | 10, CONNECTION_CLOSE = 10 << 16 | 50 };

static void begin(struct probe *probe)
{
    text_add_bytes(&probe->dialogue.output, PROTOCOL_HEADER, PROTOCOL_HEADER_SIZE);
}

/* A broker that lacks our version answers with the header of its own. */
static struct parsed read_other_version(struct dialogue *dialogue, struct bytes input)
{
    if (input.size < PROTOCOL_HEADER_SIZE)
        return parsed_part();
    return PARSED_FAIL(dialogue->fault, "the broker speaks AMQP %u-%u-%u, not 0-9-1",
                       bytes_at(input, 5), bytes_at(input, 6), bytes_at(input, 7));
}

/* The method is followed by a code of two bytes, and a text with its length in front. */
static struct bytes reason_to_close(struct bytes payload)
{
    const struct bytes text = bytes_from(payload, 4 + 2 + 1);

    return (struct bytes){text.data, text.size > 0 ? size_min(text.size, bytes_at(payload, 6)) : 0};
}

static struct parsed read_frame(struct dialogue *dialogue, struct bytes input)
{
    if (bytes_may_start(input, "AMQP", strlen("AMQP")))
        return read_other_version(dialogue, input);
    if (!bytes_may_start(input, METHOD_ON_CHANNEL_0, SIZE_AT))
        return dialogue_foreign(dialogue, "AMQP", input);
    if (input.size < FRAME_HEADER_SIZE)
        return parsed_part();
    const struct bytes payload = {input.data + FRAME_HEADER_SIZE, bytes_u32(input, SIZE_AT)};
    if (payload.size < 4 || payload.size > DIALOGUE_MAX)
        return dialogue_foreign(dialogue, "AMQP", input);
    const struct parsed frame = parsed_size(input, FRAME_HEADER_SIZE + payload.size + 1);
    if (frame.state != PARSED_WHOLE)
        return frame;
    if (bytes_u32(payload, 0) == CONNECTION_CLOSE)
        return dialogue_refused(dialogue, reason_to_close(payload));
    if (bytes_u32(payload, 0) != CONNECTION_START || bytes_at(input, frame.size - 1) != FRAME_END)
        return dialogue_foreign(dialogue, "AMQP", input);
    dialogue_remark(dialogue, bytes_of("Connection.Start"));
    return dialogue_succeed(dialogue, frame);
}

const struct check_protocol check_amqp = {.begin = begin, .read = read_frame};
