/* Builds a string in a fixed buffer. What does not fit is cut off; it always ends in a NUL. */
#ifndef UTIL_TEXT_H
#define UTIL_TEXT_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "util/clock.h"
#include "util/fault.h"

struct text {
    char *data;
    size_t length;
    size_t capacity;
};

/* A run of bytes that may hold NULs. */
struct bytes {
    const char *data;
    size_t size;
};

struct word_list {
    const char **items;
    size_t count;
};

/* A number in words, returned by value so that it can stand in an argument list. */
struct phrase {
    char text[32];
};

struct text text_on(char *buffer, size_t capacity);
void text_add(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void text_add_list(struct text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
void text_add_bytes(struct text *text, const void *data, size_t size);

/* The low 8 or 16 bits of a value, in network order. */
void text_add_byte(struct text *text, size_t value);
void text_add_u16(struct text *text, size_t value);

/* Adds data with control characters and broken UTF-8 escaped, so that it stays on its line and
 * can't steer a terminal. */
void text_add_printable(struct text *text, const char *data, size_t size);

/* Adds a quoted JSON string. It is closed even when it had to be cut short. */
void text_add_json(struct text *text, const char *string);

struct phrase text_size(double bytes);      /* "1.5 MiB" */
struct phrase text_duration(usec duration); /* "250ms", "1.5s", "30d" */

static inline bool bytes_equal(struct bytes bytes, const char *string)
{
    return bytes.size == strlen(string) && memcmp(bytes.data, string, bytes.size) == 0;
}

static inline size_t size_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

#endif
