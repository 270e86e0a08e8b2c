#include "check/protocol/probe.h"

#include "util/list.h"

void probe_begin(struct probe *probe, const struct check_protocol *protocol,
                 const struct question *question, struct text output, struct fault *fault)
{
    *probe = (struct probe){.dialogue = {.output = output, .fault = fault},
                            .protocol = protocol,
                            .question = *question};
    if (protocol->begin != NULL)
        protocol->begin(probe);
}

const struct question *probe_question(struct dialogue *dialogue)
{
    return &CONTAINER_OF(dialogue, struct probe, dialogue)->question;
}

struct parsed probe_mismatch(struct dialogue *dialogue)
{
    const struct parsed parsed = PARSED_FAIL(dialogue->fault, "%s", "");
    struct text text = fault_text(dialogue->fault);

    matcher_add_mismatch(&text, probe_question(dialogue)->matcher);
    return parsed;
}

enum parsed_state probe_feed(struct probe *probe, struct bytes *input)
{
    const struct bytes given = *input;
    const enum parsed_state state = dialogue_feed(&probe->dialogue, probe->protocol->read, input);
    struct matcher *matcher = probe->question.matcher;

    if (matcher == NULL || probe->protocol->has_body ||
        matcher_feed(matcher, given.data, given.size - input->size))
        return state;
    return state == PARSED_WHOLE ? probe_mismatch(&probe->dialogue).state : state;
}

void probe_add_progress(const struct probe *probe, struct bytes unread, struct text *text)
{
    if (probe->dialogue.is_in_body) {
        text_add(text, ": ");
        matcher_add_mismatch(text, probe->question.matcher);
    } else if (probe->dialogue.remark[0] != '\0') {
        text_add(text, ", after \"%s\"", probe->dialogue.remark);
    } else if (unread.size > 0) {
        text_add(text, ", after \"");
        text_add_printable(text, unread.data, size_min(unread.size, MATCHER_QUOTED));
        text_add(text, "\"");
    }
}
