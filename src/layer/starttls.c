/* STARTTLS as a row of the table of layers: the dialogue in clear that precedes the TLS layer. */
#include "layer/handshake.h"
#include "layer/starttls_dialogues.h"

struct upgrade {
    struct dialogue dialogue;
    char output[1024];
};

static bool applies(const struct endpoint *endpoint)
{
    return endpoint->address.starttls != NULL;
}

static bool begin(struct handshake *handshake)
{
    const struct bytes opening = handshake->endpoint->address.starttls->opening;
    struct upgrade *upgrade = handshake->state;

    upgrade->dialogue.output = text_on(upgrade->output, sizeof upgrade->output);
    upgrade->dialogue.fault = &handshake->fault;
    text_add_bytes(&upgrade->dialogue.output, opening.data, opening.size);
    handshake->tls_started = clock_now();
    return true;
}

static bool request(struct handshake *handshake, struct text *message)
{
    struct dialogue *dialogue = &((struct upgrade *)handshake->state)->dialogue;

    text_add_bytes(message, dialogue->output.data, dialogue->output.length);
    dialogue->output.length = 0;
    handshake->awaits_reply = !dialogue->has_succeeded;
    return handshake->awaits_reply || message->length > 0;
}

/* A round is as many whole lines or packets as have come. */
static struct parsed reply(struct handshake *handshake, struct bytes input)
{
    struct upgrade *upgrade = handshake->state;
    struct bytes rest = input;

    if (starttls_feed(handshake->endpoint->address.starttls, &upgrade->dialogue, &rest) ==
        PARSED_BAD) {
        fault_add_context(&handshake->fault, "STARTTLS");
        handshake->fault.status = STATUS_TLS;
        return (struct parsed){PARSED_BAD, 0};
    }
    return rest.size < input.size ? parsed_size(input, input.size - rest.size) : parsed_part();
}

const struct layer starttls_layer = {.applies = applies,
                                     .begin = begin,
                                     .request = request,
                                     .reply = reply,
                                     .message_max = DIALOGUE_MAX,
                                     .state_size = sizeof(struct upgrade),
                                     .activity = " before the server had agreed to TLS"};
