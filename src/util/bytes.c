#include "util/bytes.h"

#include <ctype.h>
#include <strings.h>

struct bytes bytes_trim(struct bytes input)
{
    while (input.size > 0 && isspace((int)bytes_at(input, 0)))
        input = bytes_from(input, 1);
    while (input.size > 0 && isspace((int)bytes_at(input, input.size - 1)))
        input.size--;
    return input;
}

bool bytes_start_words(struct bytes line, const char *words)
{
    const size_t length = strlen(words);

    return line.size >= length && strncasecmp(line.data, words, length) == 0 &&
           (line.size == length || line.data[length] == ' ');
}

uint32_t bytes_little_endian(struct bytes input, size_t index, size_t size)
{
    uint32_t value = 0;

    while (size-- > 0)
        value = value << 8 | bytes_at(input, index + size);
    return value;
}

void text_add_little_endian(struct text *text, size_t value, size_t size)
{
    for (size_t i = 0; i < size; i++)
        text_add_byte(text, value >> (8 * i));
}
