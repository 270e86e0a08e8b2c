#include "report/hexdump.h"

#include <inttypes.h>

enum { ROW_BYTES = 16, ROW_TEXT_MAX = 256, JSON_BYTES = 1024 };

static void add_hex(struct text *text, char byte)
{
    static const char digits[] = "0123456789abcdef";
    const char pair[] = {digits[(unsigned char)byte >> 4], digits[(unsigned char)byte & 15]};

    text_add_bytes(text, pair, sizeof pair);
}

static void add_row(struct text *text, const char *data, size_t size)
{
    for (size_t i = 0; i < ROW_BYTES; i++) {
        text_add_bytes(text, "  ", i == ROW_BYTES / 2 ? 2 : 1);
        if (i < size)
            add_hex(text, data[i]);
        else
            text_add_bytes(text, "  ", 2);
    }
    text_add(text, " |");
    for (size_t i = 0; i < size; i++)
        text_add_bytes(text, data[i] >= ' ' && data[i] <= '~' ? data + i : ".", 1);
    text_add(text, "|\n");
}

static void write_rows(const struct tap *tap, enum tap_direction direction, struct bytes bytes)
{
    char buffer[LOG_LINE_MAX];
    char start[ROW_TEXT_MAX / 2];
    struct text text = text_on(start, sizeof start);

    text_add(&text, "%s", log_timestamp(tap->log).text);
    if (tap->is_one_of_many)
        text_add(&text, "%s ", ip_host_and_port(&tap->subject.peer).text);
    text = text_on(buffer, sizeof buffer);
    for (size_t at = 0; at < bytes.size; at += ROW_BYTES) {
        text_add(&text, "%s%c %08" PRIx64, start, tap_arrow(direction),
                 tap->offsets[direction] + at);
        add_row(&text, bytes.data + at, size_min(ROW_BYTES, bytes.size - at));
        if (text.length + ROW_TEXT_MAX > sizeof buffer || at + ROW_BYTES >= bytes.size) {
            log_raw(tap->log, &text);
            text = text_on(buffer, sizeof buffer);
        }
    }
}

static void write_events(const struct tap *tap, enum tap_direction direction, struct bytes bytes)
{
    for (size_t at = 0; at < bytes.size; at += JSON_BYTES) {
        const size_t size = size_min(JSON_BYTES, bytes.size - at);
        char buffer[2 * JSON_BYTES + 1];
        struct text hex = text_on(buffer, sizeof buffer);

        for (size_t i = 0; i < size; i++)
            add_hex(&hex, bytes.data[at + i]);
        tap_write_event(tap, direction, (struct tap_piece){at, size, "hex", buffer});
    }
}

void hexdump_write(const struct tap *tap, enum tap_direction direction, struct bytes bytes)
{
    if (tap->log->options.json)
        write_events(tap, direction, bytes);
    else
        write_rows(tap, direction, bytes);
}
