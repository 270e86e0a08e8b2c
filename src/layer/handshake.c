#include "layer/handshake.h"

#include <errno.h>
#include <stdlib.h>

/* Each function answers IO_DONE to go on, what it waits for, or IO_ERROR with the fault filled. */

static enum io_state out_of_memory(struct handshake *handshake)
{
    fault_record(&handshake->fault, STATUS_REFUSED, ENOMEM, "%s", "");
    return IO_ERROR;
}

static enum io_state judge(struct handshake *handshake, struct io_result result)
{
    if (result.state != IO_EOF && result.state != IO_ERROR)
        return result.state;
    fault_record(&handshake->fault, STATUS_REFUSED, result.state == IO_ERROR ? result.error : 0,
                 "the connection closed%s", handshake_activity(handshake));
    return IO_ERROR;
}

static enum io_state next_layer(struct handshake *handshake)
{
    handshake_release(handshake);
    handshake->layer++;
    handshake->phase = HANDSHAKE_BEGIN;
    return IO_DONE;
}

/* The state and the message share one allocation. */
static enum io_state begin(struct handshake *handshake, const struct layer *layer)
{
    if (layer->request != NULL) {
        handshake->state = malloc(layer->state_size + layer->message_max + 1);
        if (handshake->state == NULL)
            return out_of_memory(handshake);
        memset(handshake->state, 0, layer->state_size);
    }
    handshake->round = 0;
    handshake->phase = HANDSHAKE_REQUEST;
    return layer->begin == NULL || layer->begin(handshake) ? IO_DONE : out_of_memory(handshake);
}

static enum io_state request(struct handshake *handshake, const struct layer *layer)
{
    if (layer->request == NULL) {
        const enum io_state state = layer->step != NULL ? layer->step(handshake) : IO_DONE;

        return state == IO_DONE ? next_layer(handshake) : state;
    }
    handshake->message =
        text_on((char *)handshake->state + layer->state_size, layer->message_max + 1);
    handshake->awaits_reply = layer->reply != NULL;
    if (!layer->request(handshake, &handshake->message))
        return next_layer(handshake);
    handshake->round++;
    handshake->sent = 0;
    handshake->phase = HANDSHAKE_SEND;
    return IO_DONE;
}

static enum io_state send_request(struct handshake *handshake, const struct layer *layer)
{
    struct text *message = &handshake->message;
    struct io_result result = io_moved(0);

    while (result.state == IO_DONE && handshake->sent < message->length) {
        result = stream_write(handshake->stream, message->data + handshake->sent,
                              message->length - handshake->sent);
        handshake->sent += result.state == IO_DONE ? result.bytes : 0;
    }
    if (result.state == IO_DONE)
        result = stream_flush(handshake->stream);
    if (result.state != IO_DONE)
        return judge(handshake, result);
    message->length = 0;
    handshake->phase = handshake->awaits_reply ? HANDSHAKE_RECEIVE : HANDSHAKE_REQUEST;
    return IO_DONE;
}

static enum io_state receive_reply(struct handshake *handshake, const struct layer *layer)
{
    struct text *message = &handshake->message;
    /* Nothing can be pushed back into a socket that another program is to read. */
    const size_t room =
        handshake->endpoint->options->passes_socket ? 1 : layer->message_max - message->length;
    const struct io_result result =
        stream_read(handshake->stream, message->data + message->length, room);

    if (result.state != IO_DONE)
        return judge(handshake, result);
    message->length += result.bytes;
    const struct parsed parsed =
        layer->reply(handshake, (struct bytes){message->data, message->length});
    if (parsed.state == PARSED_BAD)
        return IO_ERROR;
    if (parsed.state == PARSED_PART)
        return message->length < layer->message_max ? IO_DONE
                                                    : judge(handshake, io_error(EMSGSIZE));
    handshake->phase = HANDSHAKE_REQUEST;
    const struct bytes surplus = {message->data + parsed.size, message->length - parsed.size};
    return stream_push_back(handshake->stream, surplus) ? IO_DONE : out_of_memory(handshake);
}

void handshake_init(struct handshake *handshake, const struct endpoint *endpoint)
{
    handshake->endpoint = endpoint;
    handshake->stream = NULL;
    handshake->state = NULL;
    handshake->has_told_peer = false;
    handshake->tls_started = UNSET;
    handshake->layer = endpoint->layers;
    handshake->phase = HANDSHAKE_BEGIN;
    fault_clear(&handshake->fault);
}

enum io_state handshake_run(struct handshake *handshake)
{
    static enum io_state (*const phases[])(struct handshake *, const struct layer *) = {
        [HANDSHAKE_BEGIN] = begin,
        [HANDSHAKE_REQUEST] = request,
        [HANDSHAKE_SEND] = send_request,
        [HANDSHAKE_RECEIVE] = receive_reply};
    enum io_state state = IO_DONE;

    while (state == IO_DONE && *handshake->layer != NULL)
        state = phases[handshake->phase](handshake, *handshake->layer);
    return state;
}

const char *handshake_activity(const struct handshake *handshake)
{
    const struct layer *layer = *handshake->layer;

    return layer != NULL && layer->activity != NULL ? layer->activity : "";
}

void handshake_release(struct handshake *handshake)
{
    free(handshake->state);
    handshake->state = NULL;
}
