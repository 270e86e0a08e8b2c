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

static void write_rows(struct log *log, const char *label, char arrow, uint64_t offset,
                       struct bytes bytes)
{
    char buffer[LOG_LINE_MAX];
    struct text text = text_on(buffer, sizeof buffer);

    for (size_t at = 0; at < bytes.size; at += ROW_BYTES) {
        text_add(&text, "%s%s%c %08" PRIx64, label, label[0] ? " " : "", arrow, offset + at);
        add_row(&text, bytes.data + at, size_min(ROW_BYTES, bytes.size - at));
        if (text.length + ROW_TEXT_MAX > sizeof buffer || at + ROW_BYTES >= bytes.size) {
            log_raw(log, &text);
            text = text_on(buffer, sizeof buffer);
        }
    }
}

static void write_events(struct log *log, const char *label, const char *direction, uint64_t offset,
                         struct bytes bytes)
{
    for (size_t at = 0; at < bytes.size; at += JSON_BYTES) {
        const size_t size = size_min(JSON_BYTES, bytes.size - at);
        char buffer[2 * JSON_BYTES + ROW_TEXT_MAX];
        struct text fields = text_on(buffer, sizeof buffer);

        if (label[0] != '\0')
            log_add_field(&fields, "peer", label);
        log_add_field(&fields, "direction", direction);
        text_add(&fields, ",\"offset\":%" PRIu64 ",\"hex\":\"", offset + at);
        for (size_t i = 0; i < size; i++)
            add_hex(&fields, bytes.data[at + i]);
        text_add(&fields, "\"");
        log_write(log, (struct log_entry){"data", LOG_WAITS, buffer}, "%zu bytes", size);
    }
}

void hexdump_write(const struct tap *tap, enum tap_direction direction, struct bytes bytes)
{
    const uint64_t offset = tap->offsets[direction];

    if (tap->log->options.json)
        write_events(tap->log, tap->label.text, direction == TAP_SENT ? "out" : "in", offset,
                     bytes);
    else
        write_rows(tap->log, tap->label.text, direction == TAP_SENT ? '>' : '<', offset, bytes);
}
