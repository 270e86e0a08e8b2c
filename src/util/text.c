#include "util/text.h"

#include <stdio.h>
#include <string.h>

#include "util/list.h"

/* Room that a JSON string leaves for one more escape, its quote and the end of its object. */
enum { JSON_RESERVE = 12 };

struct text text_on(char *buffer, size_t capacity)
{
    buffer[0] = '\0';
    return (struct text){.data = buffer, .capacity = capacity};
}

void text_add_list(struct text *text, const char *format, va_list arguments)
{
    const size_t room = text->capacity - text->length;
    const int wanted = vsnprintf(text->data + text->length, room, format, arguments);

    if (wanted > 0)
        text->length += size_min((size_t)wanted, room - 1);
}

void text_add(struct text *text, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    text_add_list(text, format, arguments);
    va_end(arguments);
}

void text_add_bytes(struct text *text, const void *data, size_t size)
{
    size = size_min(size, text->capacity - text->length - 1);
    memcpy(text->data + text->length, data, size);
    text->length += size;
    text->data[text->length] = '\0';
}

void text_add_byte(struct text *text, size_t value)
{
    text_add_bytes(text, &(unsigned char){value & 0xff}, 1);
}

void text_add_u16(struct text *text, size_t value)
{
    text_add_byte(text, value >> 8);
    text_add_byte(text, value);
}

/* The length of the printable UTF-8 character at the start of data, or 0 if there is none. */
static size_t printable_length(const char *data, size_t size)
{
    static const uint32_t lowest[] = {0, 0, 0xa0, 0x800, 0x10000};
    const unsigned char lead = (unsigned char)data[0];
    const size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    uint32_t code = lead & (0x7fU >> length);

    if (lead < 0x80)
        return lead >= 0x20 && lead != 0x7f;
    if (lead < 0xc0 || lead > 0xf4 || length > size)
        return 0;
    for (size_t i = 1; i < length; i++) {
        const unsigned char next = (unsigned char)data[i];

        if ((next & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (next & 0x3fU);
    }
    if (code < lowest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    return length;
}

void text_add_printable(struct text *text, const char *data, size_t size)
{
    for (size_t at = 0; at < size;) {
        const size_t length = printable_length(data + at, size - at);

        if (length > 0)
            text_add_bytes(text, data + at, length);
        else if (data[at] == '\n' || data[at] == '\r')
            text_add(text, "\\%c", data[at] == '\n' ? 'n' : 'r');
        else
            text_add(text, "\\x%02x", (unsigned char)data[at]);
        at += length > 0 ? length : 1;
    }
}

void text_add_json(struct text *text, const char *string)
{
    const size_t size = strlen(string);

    text_add(text, "\"");
    for (size_t at = 0; at < size && text->length + JSON_RESERVE < text->capacity;) {
        const size_t length = printable_length(string + at, size - at);

        if (string[at] == '"' || string[at] == '\\')
            text_add(text, "\\");
        if (length > 0)
            text_add_bytes(text, string + at, length);
        else
            text_add(text, "\\u%04x", (unsigned char)string[at]);
        at += length > 0 ? length : 1;
    }
    text_add(text, "\"");
}

struct phrase text_size(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    struct phrase phrase;
    size_t unit = 0;

    for (; bytes >= 1024 && unit + 1 < COUNT(units); unit++)
        bytes /= 1024;
    snprintf(phrase.text, sizeof phrase.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return phrase;
}

struct phrase text_duration(usec duration)
{
    static const struct {
        usec from;
        usec unit;
        const char *name;
    } scales[] = {{2 * DAY, DAY, "d"},
                  {2 * HOUR, HOUR, "h"},
                  {2 * MINUTE, MINUTE, "m"},
                  {SECOND, SECOND, "s"},
                  {MILLISECOND, MILLISECOND, "ms"},
                  {0, 1, "us"}};
    struct phrase phrase;
    size_t i = 0;

    while (i + 1 < COUNT(scales) && duration < scales[i].from)
        i++;
    snprintf(phrase.text, sizeof phrase.text, "%.4g%s", (double)duration / (double)scales[i].unit,
             scales[i].name);
    return phrase;
}
