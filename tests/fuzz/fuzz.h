/* What the fuzz targets share. None opens a socket or looks a host up. */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/text.h"

/* Each target defines this. */
static void fuzz(struct bytes input);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))

_Noreturn static inline void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s is false\n", file, line, condition);
    abort();
}

static inline struct bytes bytes_after(struct bytes input, size_t size)
{
    return (struct bytes){input.data + size, input.size - size};
}

/* Takes a byte off the front, for the target to vary its set-up with. */
static inline unsigned take_choice(struct bytes *input)
{
    if (input->size == 0)
        return 0;
    *input = bytes_after(*input, 1);
    return (unsigned char)input->data[-1];
}

/* The input up to its first NUL, in a block of exactly that size. Free it. */
static inline char *string_of(struct bytes input)
{
    char *string = strndup(input.data, input.size);

    REQUIRE(string != NULL);
    return string;
}

/* A fault that a parser leaves as it is does not pass check_fault. */
static inline struct fault blank_fault(void)
{
    struct fault fault = {.status = STATUS_OK};

    memset(fault.text, 'x', sizeof fault.text);
    return fault;
}

static inline void check_fault(const struct fault *fault, enum status status)
{
    REQUIRE(fault->status == status);
    REQUIRE(fault->text[0] != '\0' && memchr(fault->text, '\0', sizeof fault->text) != NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz((struct bytes){(const char *)data, size});
    return 0;
}

#endif
