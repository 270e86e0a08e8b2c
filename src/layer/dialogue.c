#include "layer/dialogue.h"

enum { FOREIGN_QUOTED = 40 };

enum parsed_state dialogue_feed(struct dialogue *dialogue, dialogue_reader *read,
                                struct bytes *input)
{
    while (!dialogue->has_succeeded && input->size > 0) {
        const size_t room = DIALOGUE_MAX - dialogue->heard;
        const struct bytes allowed = {input->data, size_min(input->size, room)};
        const struct parsed message = room > 0 ? read(dialogue, allowed) : parsed_part();

        if (message.state == PARSED_PART && input->size >= room)
            return PARSED_FAIL(dialogue->fault, "the reply is longer than %d KiB",
                               DIALOGUE_MAX / 1024)
                .state;
        if (message.state != PARSED_WHOLE)
            return message.state;
        dialogue->heard = dialogue->is_in_body ? 0 : dialogue->heard + message.size;
        *input = bytes_from(*input, message.size);
    }
    return dialogue->has_succeeded ? PARSED_WHOLE : PARSED_PART;
}

struct parsed dialogue_line(struct bytes input, struct bytes *line)
{
    *line = bytes_until(input, '\n');
    const struct parsed parsed = parsed_size(input, line->size + 1);

    if (line->size > 0 && line->data[line->size - 1] == '\r')
        line->size--;
    return parsed;
}

void dialogue_remark(struct dialogue *dialogue, struct bytes words)
{
    struct text text = text_on(dialogue->remark, sizeof dialogue->remark);

    text_add_printable(&text, words.data, size_min(words.size, DIALOGUE_QUOTED));
    text_add(&text, "%s", words.size > DIALOGUE_QUOTED ? "..." : "");
}

struct parsed dialogue_succeed(struct dialogue *dialogue, struct parsed message)
{
    dialogue->has_succeeded = true;
    return message;
}

struct parsed dialogue_refused(struct dialogue *dialogue, struct bytes reason)
{
    dialogue_remark(dialogue, reason.size > 0 ? reason : bytes_of("refused without a reason"));
    return PARSED_FAIL(dialogue->fault, "%s", dialogue->remark);
}

struct parsed dialogue_foreign(struct dialogue *dialogue, const char *protocol, struct bytes input)
{
    dialogue_remark(dialogue, (struct bytes){input.data, size_min(input.size, FOREIGN_QUOTED)});
    return PARSED_FAIL(dialogue->fault, "not %s: got \"%s\"%s", protocol, dialogue->remark,
                       input.size > FOREIGN_QUOTED ? "..." : "");
}
