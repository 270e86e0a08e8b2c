#include "report/textdump.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A byte takes four characters at most when it is escaped, and five as JSON. */
enum { PIECE_BYTES = 512, PIECE_TEXT_MAX = 5 * PIECE_BYTES + 64, BLOCK_SIZE = 16 * 1024 };

/* What surrounds each line. */
struct style {
    struct phrase time;
    const char *colour;
    const char *reset;
};

/* With the escapes that --send takes, so that the text tells every byte. */
static void add_escaped(struct text *text, struct bytes bytes)
{
    size_t start = 0;

    for (size_t at = 0; at < bytes.size; at++) {
        if (bytes.data[at] == '\\' || bytes.data[at] == '\t') {
            text_add_printable(text, bytes.data + start, at - start);
            text_add_bytes(text, bytes.data[at] == '\t' ? "\\t" : "\\\\", 2);
            start = at + 1;
        }
    }
    text_add_printable(text, bytes.data + start, bytes.size - start);
}

/* Cuts a piece off the front, if possible not within a UTF-8 character. */
static struct bytes take_piece(struct bytes *rest, bool ends_with_line)
{
    size_t size = size_min(rest->size, PIECE_BYTES);
    const char *newline = ends_with_line ? memchr(rest->data, '\n', size) : NULL;

    if (newline != NULL)
        size = (size_t)(newline - rest->data) + 1;
    else
        while (size < rest->size && size > PIECE_BYTES - 3 && (rest->data[size] & 0xc0) == 0x80)
            size--;
    const struct bytes piece = {rest->data, size};
    *rest = (struct bytes){rest->data + size, rest->size - size};
    return piece;
}

static struct style style_of(const struct log *log, enum tap_direction direction)
{
    const char *no_colour = getenv("NO_COLOR");
    const bool has_colour = (no_colour == NULL || no_colour[0] == '\0') && log_is_terminal(log);

    return (struct style){log_timestamp(log),
                          !has_colour             ? ""
                          : direction == TAP_SENT ? "\033[36m"
                                                  : "\033[33m",
                          has_colour ? "\033[m" : ""};
}

static void add_heading(struct text *block, const struct tap *tap, enum tap_direction direction,
                        const struct style *style)
{
    text_add(block, "%s%s%c ", style->time.text, style->colour, tap_arrow(direction));
    if (tap->subject.id != 0)
        text_add(block, "#%" PRIu64 " ", tap->subject.id);
    text_add(block, "%s, ", ip_host_and_port(&tap->subject.peer).text);
}

/* The bytes are indented, so that none can pass for a heading or a line of the log. Other threads
 * may write between two blocks, so each has a heading. */
static void write_lines(const struct tap *tap, enum tap_direction direction, struct bytes rest)
{
    const struct style style = style_of(tap->log, direction);
    char buffer[BLOCK_SIZE];
    struct text block = text_on(buffer, sizeof buffer);

    add_heading(&block, tap, direction, &style);
    text_add(&block, "%zu byte%s%s\n", rest.size, rest.size == 1 ? "" : "s", style.reset);
    while (rest.size > 0) {
        if (block.length + PIECE_TEXT_MAX > sizeof buffer) {
            log_raw(tap->log, &block);
            block = text_on(buffer, sizeof buffer);
            add_heading(&block, tap, direction, &style);
            text_add(&block, "continued%s\n", style.reset);
        }
        text_add(&block, "%s%s  ", style.time.text, style.colour);
        add_escaped(&block, take_piece(&rest, true));
        text_add(&block, "%s\n", style.reset);
    }
    log_raw(tap->log, &block);
}

static void write_events(const struct tap *tap, enum tap_direction direction, struct bytes rest)
{
    for (size_t at = 0; rest.size > 0;) {
        const struct bytes piece = take_piece(&rest, false);
        char buffer[PIECE_TEXT_MAX];
        struct text text = text_on(buffer, sizeof buffer);

        add_escaped(&text, piece);
        tap_write_event(tap, direction, (struct tap_piece){at, piece.size, "text", buffer});
        at += piece.size;
    }
}

void textdump_write(const struct tap *tap, enum tap_direction direction, struct bytes bytes)
{
    if (tap->log->options.json)
        write_events(tap, direction, bytes);
    else
        write_lines(tap, direction, bytes);
}
