/* A tunnel's frames: the outcome doesn't depend on how the bytes are cut, a frame survives being
 * sent on, and a client's stream ends cleanly only at an END. */
#include "fuzz.h"
#include "transport/tunnel/link_stream.h"

/* Gives its input in pieces, with a wait after each, and then an EOF. */
struct source {
    struct stream stream;
    struct bytes rest;
    size_t piece;
    bool waits;
};

static struct io_result source_read(struct stream *stream, char *data, size_t size)
{
    struct source *source = CONTAINER_OF(stream, struct source, stream);

    source->waits = !source->waits;
    if (!source->waits)
        return io_state(IO_WANT_READ);
    if (source->rest.size == 0)
        return io_state(IO_EOF);
    size = size_min(size_min(size, source->piece), source->rest.size);
    memcpy(data, source->rest.data, size);
    source->rest = bytes_after(source->rest, size);
    return io_moved(size);
}

static struct source source_of(struct bytes input, size_t piece)
{
    static const struct stream_ops ops = {.read = source_read};

    return (struct source){.stream = {.ops = &ops, .fd = -1}, .rest = input, .piece = piece};
}

static enum io_state read_frame(struct source *source, struct link_frame *frame)
{
    struct frame_reader reader = {0};
    enum io_state state = IO_WANT_READ;

    while (state == IO_WANT_READ)
        state = frame_read(&reader, &source->stream, frame).state;
    return state;
}

static void check_same(const struct link_frame *a, const struct link_frame *b)
{
    REQUIRE(a->type == b->type && (a->type == FRAME_OPEN || a->size == b->size));
    if (a->type == FRAME_OPEN)
        REQUIRE(a->waiting == b->waiting && ip_equal(&a->client.source, &b->client.source) &&
                ip_equal(&a->client.destination, &b->client.destination));
}

static void check_frame(struct bytes input, size_t piece)
{
    struct source whole = source_of(input, SIZE_MAX);
    struct source cut = source_of(input, piece);
    struct link_frame frame;
    struct link_frame copy;
    char buffer[2 * FRAME_OPEN_MAX];
    struct text text = text_on(buffer, sizeof buffer);
    const enum io_state state = read_frame(&whole, &frame);

    REQUIRE(read_frame(&cut, &copy) == state && cut.rest.size == whole.rest.size);
    if (state != IO_DONE)
        return;
    check_same(&frame, &copy);
    frame_add(&frame, &text);
    cut = source_of((struct bytes){text.data, text.length}, piece);
    REQUIRE(read_frame(&cut, &copy) == IO_DONE && cut.rest.size == 0);
    check_same(&frame, &copy);
}

/* The plain reading of the format. Returns whether the stream ends cleanly. */
static bool decode(struct bytes input, struct text *data)
{
    while (input.size >= FRAME_HEADER_SIZE) {
        const unsigned type = bytes_at(input, 0);
        const size_t size = (size_t)bytes_at(input, 1) << 16 | bytes_u16(input, 2);

        if (type != FRAME_DATA || size == 0)
            return type == FRAME_END && size == 0;
        input = bytes_after(input, FRAME_HEADER_SIZE);
        text_add_bytes(data, input.data, size_min(size, input.size));
        input = bytes_after(input, size_min(size, input.size));
    }
    return false;
}

static void take_back(struct lender *lender, bool is_reusable, bool abort)
{
    REQUIRE(abort && !is_reusable);
}

static void check_stream(struct bytes input, size_t piece, size_t step)
{
    struct source source = source_of(input, piece);
    struct lender lender = {.take_back = take_back};
    struct stream *stream = link_stream_new(&source.stream, &lender, false);
    char *buffer = malloc(input.size + 1);
    struct io_result result = io_moved(0);
    size_t at = 0;

    REQUIRE(stream != NULL && buffer != NULL);
    struct text expected = text_on(buffer, input.size + 1);
    const bool is_clean = decode(input, &expected);
    while (result.state != IO_EOF && result.state != IO_ERROR) {
        char data[256];

        result = stream_read(stream, data, step);
        if (result.state != IO_DONE)
            continue;
        REQUIRE(result.bytes > 0 && result.bytes <= size_min(step, expected.length - at));
        REQUIRE(memcmp(data, expected.data + at, result.bytes) == 0);
        at += result.bytes;
    }
    REQUIRE(at == expected.length && (result.state == IO_EOF) == is_clean);
    stream_close(&stream, true);
    free(buffer);
}

static void fuzz(struct bytes input)
{
    const size_t piece = 1 + take_choice(&input);
    const size_t step = 1 + take_choice(&input);

    check_frame(input, piece);
    check_stream(input, piece, step);
}
