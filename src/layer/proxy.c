#include "layer/proxy.h"

#include "layer/handshake.h"
#include "layer/http_connect.h"
#include "layer/socks.h"

static const struct {
    enum proxy_stage first_stage;
    void (*add_request)(const struct proxy_talk *talk, struct text *request);
    struct parsed (*read_reply)(struct proxy_talk *talk, struct bytes reply, struct fault *fault);
} protocols[] = {
    [PROXY_NONE] = {PROXY_DONE, NULL, NULL},
    [PROXY_SOCKS4] = {PROXY_TUNNEL, socks4_add_request, socks4_read_reply},
    [PROXY_SOCKS5] = {PROXY_GREETING, socks5_add_request, socks5_read_reply},
    [PROXY_CONNECT] = {PROXY_TUNNEL, http_connect_add_request, http_connect_read_reply},
};

struct proxy_talk proxy_begin(const struct proxy_options *options, const struct address *target)
{
    return (struct proxy_talk){options, target, protocols[options->kind].first_stage};
}

void proxy_add_request(const struct proxy_talk *talk, struct text *request)
{
    protocols[talk->options->kind].add_request(talk, request);
}

struct parsed proxy_read_reply(struct proxy_talk *talk, struct bytes reply, struct fault *fault)
{
    reply.size = size_min(reply.size, PROXY_MESSAGE_MAX);
    const struct parsed parsed = protocols[talk->options->kind].read_reply(talk, reply, fault);

    if (parsed.state == PARSED_PART && reply.size == PROXY_MESSAGE_MAX)
        return PARSED_FAIL(fault, "the proxy's reply is too long: the limit is %d bytes",
                           PROXY_MESSAGE_MAX);
    return parsed;
}

static bool applies(const struct endpoint *endpoint)
{
    return endpoint->options->proxy.kind != PROXY_NONE && !endpoint->listens &&
           endpoint->address.kind == ADDRESS_HOST && !address_is_datagram(&endpoint->address);
}

static bool request(struct handshake *handshake, struct text *message)
{
    const struct endpoint *endpoint = handshake->endpoint;
    struct proxy_talk *talk = handshake->state;

    if (handshake->round == 0)
        *talk = proxy_begin(&endpoint->options->proxy, &endpoint->address);
    if (talk->stage != PROXY_DONE)
        proxy_add_request(talk, message);
    return talk->stage != PROXY_DONE;
}

static struct parsed reply(struct handshake *handshake, struct bytes input)
{
    return proxy_read_reply(handshake->state, input, &handshake->fault);
}

const struct layer proxy_layer = {.applies = applies,
                                  .request = request,
                                  .reply = reply,
                                  .message_max = PROXY_MESSAGE_MAX,
                                  .state_size = sizeof(struct proxy_talk),
                                  .activity = " before the proxy had answered"};
