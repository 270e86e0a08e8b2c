/* The formats are those of RFC 8446, sections 4.1.2 and 5.1, and RFC 6066, section 3. */
#include "layer/client_hello.h"

enum {
    RECORD_HEADER_SIZE = 5,
    RECORD_MAX = 16384,
    VERSION_AND_RANDOM_SIZE = 34,
    TYPE_CLIENT_HELLO = 1,
    EXTENSION_SERVER_NAME = 0,
    NAME_TYPE_HOST = 0,
};

/* Reads a handshake message across the records that carry it. Once its state is not PARSED_WHOLE
 * any more, reads do nothing. */
struct reader {
    struct bytes rest;
    size_t left_in_record;
    size_t left; /* in the innermost structure that has been entered */
    enum parsed_state state;
};

static void require(struct reader *reader, bool condition)
{
    if (reader->state == PARSED_WHOLE && !condition)
        reader->state = PARSED_BAD;
}

static void consume(struct reader *reader, size_t size)
{
    reader->rest = (struct bytes){reader->rest.data + size, reader->rest.size - size};
}

static void next_record(struct reader *reader)
{
    require(reader, bytes_may_start(reader->rest, "\x16\x03", 2));
    if (reader->state == PARSED_WHOLE && reader->rest.size < RECORD_HEADER_SIZE)
        reader->state = PARSED_PART;
    if (reader->state != PARSED_WHOLE)
        return;
    reader->left_in_record = bytes_u16(reader->rest, 3);
    require(reader, reader->left_in_record > 0 && reader->left_in_record <= RECORD_MAX);
    consume(reader, RECORD_HEADER_SIZE);
}

/* With nowhere to put them, skips the bytes. */
static void read_bytes(struct reader *reader, char *into, size_t size)
{
    require(reader, size <= reader->left);
    for (size_t done = 0; done < size && reader->state == PARSED_WHOLE;) {
        const size_t piece =
            size_min(size - done, size_min(reader->left_in_record, reader->rest.size));

        if (reader->left_in_record == 0)
            next_record(reader);
        else if (piece == 0)
            reader->state = PARSED_PART;
        else if (into != NULL)
            memcpy(into + done, reader->rest.data, piece);
        consume(reader, piece);
        reader->left_in_record -= piece;
        reader->left -= piece;
        done += piece;
    }
}

static size_t read_number(struct reader *reader, size_t width)
{
    char digits[3] = {0};
    size_t number = 0;

    read_bytes(reader, digits, width);
    for (size_t i = 0; i < width; i++)
        number = number << 8 | (unsigned char)digits[i];
    return number;
}

static void skip_vector(struct reader *reader, size_t width)
{
    read_bytes(reader, NULL, read_number(reader, width));
}

/* Nothing after the vector is ever needed. */
static void enter_vector(struct reader *reader, size_t width)
{
    const size_t size = read_number(reader, width);

    require(reader, size <= reader->left);
    reader->left = size;
}

static void read_name(struct reader *reader, struct server_name *name)
{
    char raw[SERVER_NAME_MAX + 1];

    enter_vector(reader, 2); /* the extension */
    enter_vector(reader, 2); /* its list of names */
    require(reader, read_number(reader, 1) == NAME_TYPE_HOST);
    const size_t size = read_number(reader, 2);
    require(reader, size <= sizeof raw);
    read_bytes(reader, raw, size);
    if (reader->state == PARSED_WHOLE)
        server_name_parse(name, (struct bytes){raw, size});
}

static void read_extensions(struct reader *reader, struct server_name *name)
{
    enter_vector(reader, 2);
    while (reader->state == PARSED_WHOLE && reader->left > 0) {
        if (read_number(reader, 2) == EXTENSION_SERVER_NAME) {
            read_name(reader, name);
            return;
        }
        skip_vector(reader, 2);
    }
}

enum parsed_state client_hello_parse(struct server_name *name, struct bytes input)
{
    struct reader reader = {.rest = {input.data, size_min(input.size, CLIENT_HELLO_WIRE_MAX)},
                            .left = 4 + CLIENT_HELLO_MAX,
                            .state = PARSED_WHOLE};

    name->text[0] = '\0';
    require(&reader, read_number(&reader, 1) == TYPE_CLIENT_HELLO);
    enter_vector(&reader, 3);
    read_bytes(&reader, NULL, VERSION_AND_RANDOM_SIZE);
    skip_vector(&reader, 1); /* session id */
    skip_vector(&reader, 2); /* cipher suites */
    skip_vector(&reader, 1); /* compression methods */
    if (reader.left > 0)
        read_extensions(&reader, name);
    return reader.state == PARSED_PART && input.size >= CLIENT_HELLO_WIRE_MAX ? PARSED_BAD
                                                                              : reader.state;
}
