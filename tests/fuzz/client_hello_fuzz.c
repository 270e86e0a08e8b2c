/* A ClientHello: however it is cut into segments or records, it gives the same name. */
#include "fuzz.h"
#include "layer/client_hello.h"

/* Parses a copy, so that a read past `size` is caught. */
static enum parsed_state parse(struct server_name *name, const char *data, size_t size)
{
    char *copy = malloc(size);

    REQUIRE(copy != NULL);
    const enum parsed_state state =
        client_hello_parse(name, (struct bytes){memcpy(copy, data, size), size});
    free(copy);
    REQUIRE(state == PARSED_WHOLE || name->text[0] == '\0');
    REQUIRE(strspn(name->text, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == strlen(name->text));
    return state;
}

static enum parsed_state check_segments(struct server_name *name, struct bytes input)
{
    const enum parsed_state all = parse(name, input.data, input.size);

    for (size_t missing = 1; missing < input.size; missing += 1 + missing / 16) {
        struct server_name early;
        const enum parsed_state part = parse(&early, input.data, input.size - missing);

        REQUIRE(part == PARSED_PART || (part == all && strcmp(early.text, name->text) == 0));
    }
    return all;
}

static enum parsed_state check_in_records(struct server_name *name, struct bytes message,
                                          size_t record_size)
{
    static char buffer[CLIENT_HELLO_WIRE_MAX];
    struct text wire = text_on(buffer, sizeof buffer);

    for (size_t at = 0; at < message.size; at += record_size) {
        const size_t size = size_min(record_size, message.size - at);

        text_add_bytes(&wire, "\x16\x03\x01", 3);
        text_add_u16(&wire, size);
        text_add_bytes(&wire, message.data + at, size);
    }
    return check_segments(name, (struct bytes){wire.data, wire.length});
}

static void fuzz(struct bytes input)
{
    enum { MESSAGE_MAX = 16384 };
    const size_t record_size = 1 + take_choice(&input);
    struct server_name whole;
    struct server_name cut;

    if (input.size == 0 || input.size > MESSAGE_MAX)
        return;
    check_segments(&whole, input);
    const enum parsed_state state = check_in_records(&whole, input, MESSAGE_MAX);
    REQUIRE(check_in_records(&cut, input, record_size) == state);
    REQUIRE(strcmp(whole.text, cut.text) == 0);
}
