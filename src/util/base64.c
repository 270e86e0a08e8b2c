#include "util/base64.h"

void base64_add(struct text *text, struct bytes input)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (size_t at = 0; at < input.size; at += 3) {
        const size_t present = size_min(3, input.size - at);
        unsigned group = 0;

        for (size_t i = 0; i < 3; i++)
            group = group << 8 | (i < present ? (unsigned char)input.data[at + i] : 0U);
        for (size_t i = 0; i < 4; i++)
            text_add(text, "%c", i <= present ? digits[group >> (18 - 6 * i) & 63] : '=');
    }
}
