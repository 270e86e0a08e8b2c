#include "transport/tunnel/frame.h"

/* The count of waiting clients, and the first byte of a version 2 PROXY header. */
enum { WAITING_SIZE = 2, PROXY_V2_START = '\r' };

static void add_header(struct text *text, enum frame_type type, size_t size)
{
    text_add_byte(text, type);
    text_add_byte(text, size >> 16);
    text_add_u16(text, size);
}

void frame_add(const struct link_frame *frame, struct text *text)
{
    char buffer[FRAME_OPEN_MAX + 1];
    struct text body = text_on(buffer, sizeof buffer);

    if (frame->type == FRAME_OPEN) {
        text_add_u16(&body, size_min(frame->waiting, UINT16_MAX));
        proxy_header_add(&frame->client, PROXY_V2, &body);
    }
    add_header(text, frame->type, frame->type == FRAME_DATA ? frame->size : body.length);
    text_add_bytes(text, body.data, body.length);
}

struct io_result frame_write(struct stream *stream, const struct link_frame *frame)
{
    char buffer[FRAME_HEADER_SIZE + FRAME_OPEN_MAX + 1];
    struct text text = text_on(buffer, sizeof buffer);

    frame_add(frame, &text);
    return stream_write(stream, text.data, text.length);
}

static bool parse_header(struct link_frame *frame, struct bytes input)
{
    const unsigned type = bytes_at(input, 0);

    if (type < FRAME_OPEN || type > FRAME_PONG)
        return false;
    frame->type = (enum frame_type)type;
    frame->size = (size_t)bytes_at(input, 1) << 16 | bytes_u16(input, 2);
    if (type == FRAME_OPEN)
        return frame->size > WAITING_SIZE && frame->size <= FRAME_OPEN_MAX;
    return (frame->size > 0) == (type == FRAME_DATA);
}

static bool parse_open(struct link_frame *frame, struct bytes body)
{
    const struct bytes header = {body.data + WAITING_SIZE, body.size - WAITING_SIZE};
    struct fault fault;
    const struct parsed parsed = proxy_header_parse(&frame->client, header, &fault);

    frame->waiting = bytes_u16(body, 0);
    return header.data[0] == PROXY_V2_START && parsed.state == PARSED_WHOLE &&
           parsed.size == header.size;
}

static struct io_result fill(struct frame_reader *reader, struct stream *stream, size_t length)
{
    struct io_result result = io_moved(0);

    while (result.state == IO_DONE && reader->length < length) {
        result = stream_read(stream, reader->data + reader->length, length - reader->length);
        reader->length += result.state == IO_DONE ? result.bytes : 0;
    }
    return result;
}

struct io_result frame_read(struct frame_reader *reader, struct stream *stream,
                            struct link_frame *frame)
{
    struct io_result result = fill(reader, stream, FRAME_HEADER_SIZE);

    if (result.state != IO_DONE)
        return result;
    if (!parse_header(frame, (struct bytes){reader->data, FRAME_HEADER_SIZE}))
        return io_error(FRAME_ERROR);
    if (frame->type == FRAME_OPEN) {
        result = fill(reader, stream, FRAME_HEADER_SIZE + frame->size);
        if (result.state != IO_DONE)
            return result;
        if (!parse_open(frame, (struct bytes){reader->data + FRAME_HEADER_SIZE, frame->size}))
            return io_error(FRAME_ERROR);
    }
    reader->length = 0;
    return result;
}
