/* -t: refuses every Telnet option that the peer offers or asks for (RFC 854). What was received
 * is passed on unchanged. WONT and DONT get no answer, since that could go on for ever. */
#include "layer/handshake.h"

enum { WILL = 251, WONT = 252, DO = 253, DONT = 254, IAC = 255 };
enum { COMMAND_SIZE = 3, ANSWERS_MAX = 16 * 1024 };

/* Whose write has yet to be offered again. No other may come in between. */
enum writer { WRITER_NONE, WRITER_OWNER, WRITER_ANSWERS };

struct telnet {
    struct stream stream;
    uint8_t pending; /* IAC, or the verb after it, if the last read ended there; or 0 */
    enum writer writer;
    bool is_mute; /* nothing can be sent any more */
    size_t sent;
    size_t queued;
    char answers[ANSWERS_MAX];
};

static struct telnet *telnet_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct telnet, stream);
}

static void take_byte(struct telnet *telnet, uint8_t byte)
{
    const uint8_t previous = telnet->pending;

    if (previous == IAC)
        telnet->pending = byte >= WILL && byte != IAC ? byte : 0;
    else
        telnet->pending = previous == 0 && byte == IAC ? IAC : 0;
    if ((previous == WILL || previous == DO) && !telnet->is_mute) {
        const uint8_t answer[COMMAND_SIZE] = {IAC, previous == WILL ? DONT : WONT, byte};

        memcpy(telnet->answers + telnet->queued, answer, sizeof answer);
        telnet->queued += sizeof answer;
    }
}

/* IO_DONE, or what it waits for. The stream keeps an error for its next read or write. */
static struct io_result send_answers(struct telnet *telnet)
{
    struct io_result result = io_moved(0);

    if (telnet->queued == 0 || telnet->writer == WRITER_OWNER)
        return result;
    while (result.state == IO_DONE && telnet->sent < telnet->queued) {
        result = stream_write(telnet->stream.inner, telnet->answers + telnet->sent,
                              telnet->queued - telnet->sent);
        telnet->sent += result.state == IO_DONE ? result.bytes : 0;
    }
    if (result.state == IO_DONE)
        result = stream_flush(telnet->stream.inner);
    telnet->is_mute |= result.state == IO_ERROR;
    if (result.state != IO_DONE && result.state != IO_ERROR) {
        telnet->writer = WRITER_ANSWERS;
        return result;
    }
    telnet->writer = WRITER_NONE;
    telnet->sent = telnet->queued = 0;
    return io_moved(0);
}

/* A read is cut to what its answers have room for; its first byte may complete a command. */
static struct io_result telnet_read(struct stream *stream, char *data, size_t size)
{
    struct telnet *telnet = telnet_of(stream);
    struct io_result result = send_answers(telnet);
    const size_t room = ANSWERS_MAX - telnet->queued;

    if (result.state != IO_DONE)
        return result;
    if (room < COMMAND_SIZE)
        return io_state(IO_WANT_WRITE);
    size = size_min(size, room - (COMMAND_SIZE - 1));
    result = stream_read(stream->inner, data, size);
    if (result.state != IO_DONE)
        return result;
    for (size_t i = 0; i < result.bytes; i++)
        take_byte(telnet, (uint8_t)data[i]);
    result.more |= send_answers(telnet).state != IO_DONE;
    return result;
}

static struct io_result telnet_write(struct stream *stream, const char *data, size_t size)
{
    struct telnet *telnet = telnet_of(stream);
    struct io_result result = send_answers(telnet);

    if (result.state != IO_DONE)
        return result;
    result = stream_write(stream->inner, data, size);
    telnet->writer = result.state == IO_DONE ? WRITER_NONE : WRITER_OWNER;
    return result;
}

static struct io_result telnet_flush(struct stream *stream)
{
    const struct io_result result = send_answers(telnet_of(stream));

    return result.state == IO_DONE ? stream_flush(stream->inner) : result;
}

static struct io_result telnet_shutdown(struct stream *stream)
{
    const struct io_result result = send_answers(telnet_of(stream));

    if (result.state != IO_DONE)
        return result;
    telnet_of(stream)->is_mute = true;
    return stream_shutdown(stream->inner);
}

static bool applies(const struct endpoint *endpoint)
{
    return endpoint->options->telnet && endpoint->is_left &&
           !address_is_datagram(&endpoint->address);
}

static bool begin(struct handshake *handshake)
{
    static const struct stream_ops ops = {.read = telnet_read,
                                          .write = telnet_write,
                                          .flush = telnet_flush,
                                          .shutdown = telnet_shutdown};

    return stream_wrap(&handshake->stream, sizeof(struct telnet), &ops) != NULL;
}

const struct layer telnet_layer = {.applies = applies, .begin = begin};
