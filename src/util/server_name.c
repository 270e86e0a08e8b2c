#include "util/server_name.h"

#include <string.h>

/* 0 for a byte that no name has. */
static char lower_case(char byte)
{
    if (byte >= 'A' && byte <= 'Z')
        return (char)(byte - 'A' + 'a');
    if ((byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') || strchr("-_.", byte) != NULL)
        return byte;
    return '\0';
}

bool server_name_parse(struct server_name *name, struct bytes input)
{
    const size_t size = input.size - (input.size > 0 && input.data[input.size - 1] == '.');
    bool is_valid = size > 0 && size <= SERVER_NAME_MAX && input.data[size - 1] != '.';

    for (size_t i = 0; is_valid && i < size; i++) {
        const char byte = lower_case(input.data[i]);

        is_valid = byte != '\0' && (byte != '.' || (i > 0 && name->text[i - 1] != '.'));
        name->text[i] = byte;
    }
    name->text[is_valid ? size : 0] = '\0';
    return is_valid;
}
