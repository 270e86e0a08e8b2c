#include "util/url.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "util/bytes.h"

static bool starts_with_escape(const char *data, size_t size)
{
    return size >= 3 && data[0] == '%' && isxdigit((unsigned char)data[1]) &&
           isxdigit((unsigned char)data[2]);
}

void url_add_decoded(struct text *text, struct bytes part)
{
    for (size_t at = 0; at < part.size; at++) {
        if (starts_with_escape(part.data + at, part.size - at)) {
            const char digits[] = {part.data[at + 1], part.data[at + 2], '\0'};

            text_add_byte(text, strtoul(digits, NULL, 16));
            at += 2;
        } else {
            text_add_bytes(text, part.data + at, 1);
        }
    }
}

void url_add_encoded(struct text *text, struct bytes part)
{
    for (size_t at = 0; at < part.size; at++) {
        const unsigned char byte = (unsigned char)part.data[at];

        if (byte > ' ' && byte < 0x7f)
            text_add_byte(text, byte);
        else
            text_add(text, "%%%02X", byte);
    }
}

bool url_has_setting(const struct url *url, const char *setting)
{
    for (struct bytes rest = url->query; rest.size > 1;) {
        const struct bytes next = bytes_until(bytes_from(rest, 1), '&');

        if (next.size == strlen(setting) && strncasecmp(next.data, setting, next.size) == 0)
            return true;
        rest = bytes_from(rest, 1 + next.size);
    }
    return false;
}
