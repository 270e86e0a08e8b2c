/* The contract of layer/dialogue.h: however a server's bytes are cut, the verdict is the same, and
 * so is all that the client sends. */
#ifndef FUZZ_DIALOGUE_H
#define FUZZ_DIALOGUE_H

#include "check/protocol/schemes.h"
#include "fuzz.h"

struct run {
    enum parsed_state state;
    size_t used;
    struct fault fault;
    struct probe probe;
    char output[PROBE_REQUEST_MAX];
};

typedef enum parsed_state feeder(struct run *run, struct bytes *input);

static inline void require_printable(const char *text)
{
    for (; *text != '\0'; text++)
        REQUIRE((unsigned char)*text >= ' ' && *text != 0x7f);
}

/* Feeds copies, so that a read past the end is caught. */
static inline void feed_in_steps(struct run *run, feeder *feed, struct bytes input, size_t step)
{
    run->state = PARSED_PART;
    run->used = 0;
    run->fault = blank_fault();
    for (size_t come = 0; run->state == PARSED_PART && come < input.size;) {
        come = size_min(come + step, input.size);
        const size_t size = come - run->used;
        char *copy = malloc(size);

        REQUIRE(copy != NULL);
        struct bytes unread = {memcpy(copy, input.data + run->used, size), size};
        run->state = feed(run, &unread);
        REQUIRE(unread.size <= size && unread.data + unread.size == copy + size);
        run->used = come - unread.size;
        free(copy);
    }
    require_printable(run->probe.dialogue.remark);
    if (run->state == PARSED_BAD) {
        check_fault(&run->fault, STATUS_REFUSED);
        require_printable(run->fault.text);
    }
}

static inline void require_same(const struct run *a, const struct run *b)
{
    const struct text *sent = &a->probe.dialogue.output;

    REQUIRE(a->state == b->state);
    REQUIRE(sent->length + 1 < sent->capacity && sent->length == b->probe.dialogue.output.length);
    REQUIRE(memcmp(a->output, b->output, sent->length) == 0);
}

static inline enum parsed_state feed_probe(struct run *run, struct bytes *input)
{
    return probe_feed(&run->probe, input);
}

/* The first byte of the input picks the question and the size of the pieces. */
static inline void check_probe(const char *scheme, struct bytes input)
{
    static struct run runs[2];
    const struct check_protocol *protocol = scheme_find(scheme)->protocol;
    const unsigned choice = take_choice(&input);
    const struct address address = {.host = "example.test",
                                    .url = {.scheme = scheme_find(scheme),
                                            .user = bytes_of("user"),
                                            .password = bytes_of(choice & 1 ? "secret" : "")},
                                    .starttls = choice & 8 ? protocol->starttls : NULL};

    for (size_t i = 0; i < 2; i++) {
        struct matcher matcher;
        const struct question question = {.address = &address,
                                          .statuses = choice & 2 ? "101,200-299" : NULL,
                                          .matcher = choice & 4 ? &matcher : NULL};

        REQUIRE(matcher_init(&matcher, bytes_of("abab")));
        probe_begin(&runs[i].probe, protocol, &question, text_on(runs[i].output, PROBE_REQUEST_MAX),
                    &runs[i].fault);
        feed_in_steps(&runs[i], feed_probe, input, i == 0 ? input.size : 1 + (choice >> 4) * 3);
        REQUIRE(runs[i].state != PARSED_WHOLE || question.matcher == NULL || matcher.matched == 4);
        matcher_destroy(&matcher);
    }
    require_same(&runs[0], &runs[1]);
}

#endif
