/* Datagrams in a stream: however the stream is cut, encoding what was decoded gives it back. */
#include <errno.h>

#include "fuzz.h"
#include "io/frames.h"
#include "layer/parsed.h"

/* Takes the batch's frames off the front of what is expected. */
static void check_batch(enum framing framing, struct frame_batch *batch, struct bytes *expected)
{
    for (const struct datagram *one = batch->first; one != NULL; one = one->next) {
        struct frame frame;

        REQUIRE(frame_encode(framing, one, &frame));
        if (framing == FRAMING_LINES) {
            REQUIRE(one->size > 0 && memchr(one->data, '\n', one->size - 1) == NULL);
            /* Only the stream's last line may lack its newline. */
            REQUIRE(frame.parts[1].size == 0 || one->size == expected->size);
            frame.parts[1].size = 0;
        }
        for (const struct bytes *part = frame.parts; part < frame.parts + FRAME_PARTS; part++) {
            REQUIRE(part->size <= expected->size);
            REQUIRE(memcmp(part->data, expected->data, part->size) == 0);
            *expected = bytes_after(*expected, part->size);
        }
    }
    free(batch->joined);
}

/* Each piece is a block of its own, so that a pointer that outlasts it is caught. */
static int feed(struct frame_decoder *decoder, struct bytes piece, struct bytes *expected)
{
    char *copy = malloc(piece.size);
    struct frame_batch batch;
    int error = 0;

    REQUIRE(copy != NULL);
    piece.data = memcpy(copy, piece.data, piece.size);
    while (piece.size > 0 && error == 0) {
        error = frame_decode(decoder, &piece, &batch);
        check_batch(decoder->framing, &batch, expected);
    }
    free(copy);
    return error;
}

static void check_end(struct frame_decoder *decoder, struct bytes expected)
{
    struct frame_batch batch;
    const int error = frame_decode_end(decoder, &batch);

    check_batch(decoder->framing, &batch, &expected);
    REQUIRE(error == (expected.size > 0 ? EBADMSG : 0));
    REQUIRE(expected.size < 2 ||
            expected.size < 2 + (size_t)(bytes_at(expected, 0) << 8 | bytes_at(expected, 1)));
}

/* The input is repeated, so that a short one reaches the largest frames too. */
static void fuzz(struct bytes input)
{
    const unsigned choice = take_choice(&input);
    const size_t size = input.size * ((choice & 2) != 0 ? 16 : 1);
    const size_t step = (size_t)(take_choice(&input) + 1) << (choice >> 2 & 7);
    struct frame_decoder decoder = {.framing = (choice & 1) != 0 ? FRAMING_LINES : FRAMING_LENGTH};
    char *stream = input.size > 0 ? malloc(size) : NULL;
    struct bytes expected = {stream, size};
    int error = 0;

    if (stream == NULL)
        return;
    for (size_t i = 0; i < size; i++)
        stream[i] = input.data[i % input.size];
    for (size_t at = 0; at < size && error == 0; at += step)
        error = feed(&decoder, (struct bytes){stream + at, size_min(step, size - at)}, &expected);
    if (error == 0)
        check_end(&decoder, expected);
    else
        REQUIRE(error == EMSGSIZE && expected.size > DATAGRAM_SIZE_MAX &&
                memchr(expected.data, '\n', DATAGRAM_SIZE_MAX) == NULL);
    frame_decoder_destroy(&decoder);
    free(stream);
}
