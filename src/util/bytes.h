/* Taking a run of bytes apart. */
#ifndef UTIL_BYTES_H
#define UTIL_BYTES_H

#include "util/text.h"

static inline unsigned bytes_at(struct bytes input, size_t index)
{
    return (unsigned char)input.data[index];
}

static inline uint16_t bytes_u16(struct bytes input, size_t index)
{
    return (uint16_t)(bytes_at(input, index) << 8 | bytes_at(input, index + 1));
}

/* Whether the input agrees with the prefix as far as both go. */
static inline bool bytes_may_start(struct bytes input, const char *prefix, size_t size)
{
    return memcmp(input.data, prefix, size_min(input.size, size)) == 0;
}

static inline struct bytes bytes_of(const char *string)
{
    return (struct bytes){string, strlen(string)};
}

/* What follows the first `size` bytes; empty if there are no more. */
static inline struct bytes bytes_from(struct bytes input, size_t size)
{
    size = size_min(size, input.size);
    return (struct bytes){input.data + size, input.size - size};
}

/* What precedes the first `end`; all if there is none. */
static inline struct bytes bytes_until(struct bytes input, char end)
{
    const char *found = memchr(input.data, end, input.size);

    return (struct bytes){input.data, found != NULL ? (size_t)(found - input.data) : input.size};
}

static inline bool bytes_start(struct bytes input, const char *prefix)
{
    return input.size >= strlen(prefix) && bytes_may_start(input, prefix, strlen(prefix));
}

/* Without the white space at either end. */
struct bytes bytes_trim(struct bytes input);

/* Whether the line is these words, in any case, or starts with them and a space. */
bool bytes_start_words(struct bytes line, const char *words);

static inline uint32_t bytes_u32(struct bytes input, size_t index)
{
    return (uint32_t)bytes_u16(input, index) << 16 | bytes_u16(input, index + 2);
}

/* A number of up to four bytes, the lowest first. */
uint32_t bytes_little_endian(struct bytes input, size_t index, size_t size);
void text_add_little_endian(struct text *text, size_t value, size_t size);

#endif
