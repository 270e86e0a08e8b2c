#include "layer/lines.h"

#include <errno.h>
#include <string.h>

#include "io/datagram.h"

struct crlf {
    struct stream stream;
    char previous;
    bool owes_newline; /* a read of one byte had room only for the CR */
};

struct lines {
    struct stream stream;
    usec delay;
    usec next_line_at;
    bool whole;
    bool inner_ended;
    size_t start;
    size_t end;
    char data[DATAGRAM_SIZE_MAX + 1];
};

/* Reads into the back half of data and expands towards the front. */
static struct io_result crlf_read(struct stream *stream, char *data, size_t size)
{
    struct crlf *crlf = CONTAINER_OF(stream, struct crlf, stream);
    const size_t room = size > 1 ? size / 2 : 1;
    char *input = data + (size - room);
    size_t length = 0;

    if (crlf->owes_newline) {
        crlf->owes_newline = false;
        data[0] = '\n';
        return (struct io_result){.state = IO_DONE, .more = true, .bytes = 1};
    }
    struct io_result result = stream_read(stream->inner, input, room);
    if (result.state != IO_DONE)
        return result;
    for (size_t i = 0; i < result.bytes; i++) {
        const char next = input[i];

        if (next == '\n' && crlf->previous != '\r')
            data[length++] = '\r';
        crlf->owes_newline = length == size;
        if (!crlf->owes_newline)
            data[length++] = next;
        crlf->previous = next;
    }
    result.bytes = length;
    result.more |= crlf->owes_newline;
    return result;
}

static bool crlf_holds_input(const struct stream *stream)
{
    return ((const struct crlf *)stream)->owes_newline;
}

bool lines_wrap_crlf(struct stream **stream)
{
    static const struct stream_ops ops = {.read = crlf_read, .holds_input = crlf_holds_input};

    return stream_wrap(stream, sizeof(struct crlf), &ops) != NULL;
}

/* How many of the buffered bytes the next read may give. */
static size_t ready_size(const struct lines *lines)
{
    const char *data = lines->data + lines->start;
    const size_t size = lines->end - lines->start;
    const size_t window = size_min(size, DATAGRAM_SIZE_MAX);
    const char *newline = memchr(data, '\n', window);
    size_t length = window;

    if (newline == NULL)
        return !lines->whole || (lines->inner_ended && size == window) ? size : 0;
    if (lines->delay > 0)
        return (size_t)(newline - data) + 1;
    while (data[length - 1] != '\n')
        length--;
    return length;
}

static struct io_result fill(struct lines *lines)
{
    lines->end -= lines->start;
    memmove(lines->data, lines->data + lines->start, lines->end);
    lines->start = 0;
    if (lines->end > DATAGRAM_SIZE_MAX)
        return io_error(EMSGSIZE);
    if (lines->inner_ended)
        return io_state(IO_EOF);
    const struct io_result result =
        stream_read(lines->stream.inner, lines->data + lines->end, sizeof lines->data - lines->end);
    lines->inner_ended = result.state == IO_EOF;
    lines->end += result.state == IO_DONE ? result.bytes : 0;
    return lines->inner_ended ? io_moved(0) : result;
}

static struct io_result lines_read(struct stream *stream, char *data, size_t size)
{
    struct lines *lines = CONTAINER_OF(stream, struct lines, stream);
    const usec now = clock_now();

    while (ready_size(lines) == 0) {
        const struct io_result result = fill(lines);

        if (result.state != IO_DONE)
            return result;
    }
    if (now < lines->next_line_at)
        return io_pause(lines->next_line_at - now);
    size = size_min(size, ready_size(lines));
    memcpy(data, lines->data + lines->start, size);
    lines->start += size;
    if (data[size - 1] == '\n')
        lines->next_line_at = now + lines->delay;
    return (struct io_result){.state = IO_DONE, .more = true, .bytes = size};
}

static bool lines_holds_input(const struct stream *stream)
{
    const struct lines *lines = (const struct lines *)stream;

    return lines->start < lines->end;
}

static bool lines_explain(const struct stream *stream, int error, struct fault *fault)
{
    if (error == EMSGSIZE)
        fault_record(fault, STATUS_BROKEN, 0, "a line is too long for one datagram of %d bytes",
                     DATAGRAM_SIZE_MAX);
    return error == EMSGSIZE;
}

bool lines_wrap(struct stream **stream, usec delay, bool whole)
{
    static const struct stream_ops ops = {
        .read = lines_read, .holds_input = lines_holds_input, .explain = lines_explain};
    struct lines *lines = stream_wrap(stream, sizeof *lines, &ops);

    if (lines == NULL)
        return false;
    lines->delay = delay;
    lines->whole = whole;
    return true;
}
