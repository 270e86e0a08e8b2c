/* MongoDB: the command hello in an OP_MSG, which needs no login. */
#include "check/protocol/schemes.h"

/* The BSON elements of {hello: 1, $db: "admin"}; the literal's own NUL ends the document. */
#define HELLO "\x10hello\0\x01\0\0\0\x02$db\0\x06\0\0\0admin\0"

/* A message is its length, id, the id that it answers, opcode, flags, a section's kind, a document.
 */
enum { ANSWERS_AT = 8, OPCODE_AT = 12, KIND_AT = 20, DOCUMENT_AT = 21, EMPTY_DOCUMENT_SIZE = 5 };
enum { OP_MSG = 2013, REQUEST_ID = 1 };

enum bson_type {
    BSON_DOUBLE = 0x01,
    BSON_STRING = 0x02,
    BSON_DOCUMENT = 0x03,
    BSON_ARRAY = 0x04,
    BSON_BINARY = 0x05,
    BSON_OBJECT_ID = 0x07,
    BSON_BOOLEAN = 0x08,
    BSON_DATE = 0x09,
    BSON_NULL = 0x0a,
    BSON_INT32 = 0x10,
    BSON_TIMESTAMP = 0x11,
    BSON_INT64 = 0x12,
    BSON_DECIMAL = 0x13,
};

struct element {
    unsigned type; /* 0 if there is none */
    struct bytes value;
};

static void begin(struct probe *probe)
{
    const size_t document_size = 4 + sizeof HELLO;
    const size_t fields[] = {DOCUMENT_AT + document_size, REQUEST_ID, 0, OP_MSG, 0};
    struct text *output = &probe->dialogue.output;

    for (size_t i = 0; i < KIND_AT / 4; i++)
        text_add_little_endian(output, fields[i], 4);
    text_add_byte(output, 0);
    text_add_little_endian(output, document_size, 4);
    text_add_bytes(output, HELLO, sizeof HELLO);
}

/* More than the input has if the value is cut short, or of a type that no reply holds. */
static uint64_t value_size(unsigned type, struct bytes input)
{
    const uint64_t stated = input.size >= 4 ? bytes_little_endian(input, 0, 4) : UINT32_MAX;

    switch (type) {
    case BSON_NULL:
        return 0;
    case BSON_BOOLEAN:
        return 1;
    case BSON_INT32:
        return 4;
    case BSON_DOUBLE:
    case BSON_DATE:
    case BSON_TIMESTAMP:
    case BSON_INT64:
        return 8;
    case BSON_OBJECT_ID:
        return 12;
    case BSON_DECIMAL:
        return 16;
    case BSON_DOCUMENT:
    case BSON_ARRAY:
        return stated;
    case BSON_STRING:
        return 4 + stated;
    case BSON_BINARY:
        return 4 + 1 + stated;
    default:
        return UINT64_MAX;
    }
}

/* Only at the top level of the document. */
static struct element find_element(struct bytes elements, const char *wanted)
{
    while (elements.size > 0) {
        const unsigned type = bytes_at(elements, 0);
        const struct bytes name = bytes_until(bytes_from(elements, 1), '\0');
        const struct bytes rest = bytes_from(elements, 1 + name.size + 1);
        const uint64_t size = value_size(type, rest);

        if (size > rest.size)
            break;
        if (name.size == strlen(wanted) && bytes_start(name, wanted))
            return (struct element){type, {rest.data, (size_t)size}};
        elements = bytes_from(rest, (size_t)size);
    }
    return (struct element){0, {"", 0}};
}

static bool is_one(struct element element)
{
    const bool is_integer =
        element.type == BSON_BOOLEAN || element.type == BSON_INT32 || element.type == BSON_INT64;

    if (element.type == BSON_DOUBLE)
        return bytes_may_start(element.value, "\0\0\0\0\0\0\xf0\x3f", 8);
    return is_integer && bytes_may_start(element.value, "\1\0\0\0\0\0\0\0", 8);
}

static struct parsed read_reply(struct dialogue *dialogue, struct bytes input)
{
    if (input.size < 4)
        return parsed_part();
    const size_t size = bytes_little_endian(input, 0, 4);
    if (size < DOCUMENT_AT + EMPTY_DOCUMENT_SIZE || size > DIALOGUE_MAX)
        return dialogue_foreign(dialogue, "MongoDB", input);
    if (input.size < size)
        return parsed_part();
    if (bytes_little_endian(input, ANSWERS_AT, 4) != REQUEST_ID ||
        bytes_little_endian(input, OPCODE_AT, 4) != OP_MSG || bytes_at(input, KIND_AT) != 0)
        return dialogue_foreign(dialogue, "MongoDB", input);
    const struct bytes elements = bytes_from((struct bytes){input.data, size}, DOCUMENT_AT + 4);
    if (!is_one(find_element(elements, "ok")))
        return dialogue_refused(
            dialogue, bytes_until(bytes_from(find_element(elements, "errmsg").value, 4), '\0'));
    dialogue_remark(dialogue, bytes_of("ok"));
    return dialogue_succeed(dialogue, parsed_size(input, size));
}

static bool asks_for_tls(const struct url *url)
{
    return url_has_setting(url, "tls=true") || url_has_setting(url, "ssl=true");
}

const struct check_protocol check_mongodb = {
    .begin = begin, .read = read_reply, .asks_for_tls = asks_for_tls};
