/* A whole talk with a proxy, whose replies are the input. */
#ifndef FUZZ_PROXY_TALK_H
#define FUZZ_PROXY_TALK_H

#include "layer/proxy.h"
#include "message.h"
#include "util/list.h"

struct turn {
    struct proxy_talk before;
    struct proxy_talk after;
};

static inline struct parsed read_reply(void *context, struct bytes reply, struct fault *fault)
{
    struct turn *turn = context;

    turn->after = turn->before;
    const struct parsed parsed = proxy_read_reply(&turn->after, reply, fault);
    REQUIRE(parsed.state == PARSED_WHOLE ? turn->after.stage > turn->before.stage
                                         : turn->after.stage == turn->before.stage);
    return parsed;
}

static inline void check_request(const struct proxy_talk *talk)
{
    char buffer[PROXY_MESSAGE_MAX];
    struct text request = text_on(buffer, sizeof buffer);

    REQUIRE(talk->stage != PROXY_LOGIN || talk->options->user != NULL);
    proxy_add_request(talk, &request);
    REQUIRE(request.length > 0 && request.length + 1 < request.capacity);
}

/* Returns the reply that opened the tunnel, or an empty one. `choice` picks login and target. */
static inline struct bytes check_talk(enum proxy_kind kind, unsigned choice, struct bytes input)
{
    static const struct address targets[] = {{.host = "example.test", .port = 80},
                                             {.host = "192.0.2.1", .port = 65535},
                                             {.host = "2001:db8::1", .port = 1}};
    const struct proxy_options options = {
        .kind = kind, .user = choice % 2 ? "user" : NULL, .password = choice % 2 ? "secret" : NULL};
    struct turn turn = {.after = proxy_begin(&options, &targets[choice % COUNT(targets)])};
    struct bytes reply = {input.data, 0};

    while (turn.after.stage != PROXY_DONE) {
        turn.before = turn.after;
        check_request(&turn.before);
        input = bytes_after(input, reply.size);
        const struct parsed parsed = check_message(read_reply, &turn, input, PROXY_MESSAGE_MAX);
        if (parsed.state != PARSED_WHOLE)
            return (struct bytes){input.data, 0};
        reply = (struct bytes){input.data, parsed.size};
    }
    return reply;
}

#endif
