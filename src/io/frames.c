#include "io/frames.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { LENGTH_SIZE = 2, FRAME_SIZE_MAX = LENGTH_SIZE + UINT16_MAX };

bool frame_encode(enum framing framing, const struct datagram *datagram, struct frame *frame)
{
    const struct bytes data = {datagram->data, datagram->size};

    if (framing == FRAMING_LINES) {
        frame->parts[0] = data;
        frame->parts[1] = (struct bytes){"\n", data.size == 0 || data.data[data.size - 1] != '\n'};
        return true;
    }
    frame->length[0] = (char)(data.size >> 8);
    frame->length[1] = (char)data.size;
    frame->parts[0] = (struct bytes){frame->length, LENGTH_SIZE};
    frame->parts[1] = data;
    return data.size <= UINT16_MAX;
}

/* How much of the input ends the frame that the decoder has begun, or the next. SIZE_MAX if it
 * takes more than that. */
static size_t missing_size(const struct frame_decoder *decoder, struct bytes input)
{
    const struct bytes partial = {decoder->partial, decoder->partial_size};
    size_t length = 0;

    if (decoder->framing == FRAMING_LINES) {
        const char *newline = memchr(input.data, '\n', input.size);

        return newline != NULL ? (size_t)(newline - input.data) + 1 : SIZE_MAX;
    }
    if (partial.size + input.size < LENGTH_SIZE)
        return SIZE_MAX;
    for (size_t i = 0; i < LENGTH_SIZE; i++)
        length = length << 8 |
                 (uint8_t)(i < partial.size ? partial.data[i] : input.data[i - partial.size]);
    const size_t missing = LENGTH_SIZE + length - partial.size;
    return missing <= input.size ? missing : SIZE_MAX;
}

static bool add_to_partial(struct frame_decoder *decoder, struct bytes piece)
{
    if (decoder->partial == NULL)
        decoder->partial = malloc(FRAME_SIZE_MAX);
    if (decoder->partial == NULL)
        return false;
    memcpy(decoder->partial + decoder->partial_size, piece.data, piece.size);
    decoder->partial_size += piece.size;
    return true;
}

static struct bytes hand_over_partial(struct frame_decoder *decoder, struct frame_batch *batch)
{
    const struct bytes frame = {decoder->partial, decoder->partial_size};

    batch->joined = decoder->partial;
    *decoder = (struct frame_decoder){.framing = decoder->framing};
    return frame;
}

static void add_to_batch(struct frame_batch *batch, size_t index, enum framing framing,
                         struct bytes frame)
{
    const size_t skipped = framing == FRAMING_LENGTH ? LENGTH_SIZE : 0;

    batch->items[index] =
        (struct datagram){.data = frame.data + skipped, .size = frame.size - skipped};
    *(index > 0 ? &batch->items[index - 1].next : &batch->first) = &batch->items[index];
}

int frame_decode(struct frame_decoder *decoder, struct bytes *input, struct frame_batch *batch)
{
    batch->first = NULL;
    batch->joined = NULL;
    for (size_t count = 0; count < FRAME_BATCH && input->size > 0; count++) {
        const size_t missing = missing_size(decoder, *input);
        struct bytes piece = {input->data, size_min(missing, input->size)};

        if (decoder->framing == FRAMING_LINES &&
            decoder->partial_size + piece.size > DATAGRAM_SIZE_MAX)
            return EMSGSIZE;
        if ((missing == SIZE_MAX || decoder->partial != NULL) && !add_to_partial(decoder, piece))
            return ENOMEM;
        *input = (struct bytes){input->data + piece.size, input->size - piece.size};
        if (missing == SIZE_MAX)
            break;
        if (decoder->partial != NULL)
            piece = hand_over_partial(decoder, batch);
        add_to_batch(batch, count, decoder->framing, piece);
    }
    return 0;
}

int frame_decode_end(struct frame_decoder *decoder, struct frame_batch *batch)
{
    batch->first = NULL;
    batch->joined = NULL;
    if (decoder->partial == NULL)
        return 0;
    if (decoder->framing != FRAMING_LINES)
        return EBADMSG;
    add_to_batch(batch, 0, decoder->framing, hand_over_partial(decoder, batch));
    return 0;
}

void frame_decoder_destroy(struct frame_decoder *decoder)
{
    free(decoder->partial);
}
