/* One word as an address, in every role. The first byte stands for -u, --tls and -U. */
#include "addresses.h"

static void check_word(const char *word, struct address_syntax syntax)
{
    struct address address;
    struct fault fault = blank_fault();
    bool lacks_port;

    if (!address_parse(&address, word, syntax, &lacks_port, &fault)) {
        check_fault(&fault, STATUS_USAGE);
        return;
    }
    if (lacks_port)
        REQUIRE(address.kind == ADDRESS_HOST && address.port == 0 &&
                address_parse_port(&address, "80", syntax.role, &fault));
    check_address(&address, syntax.role);
}

static void fuzz(struct bytes input)
{
    static const enum protocol protocols[] = {PROTOCOL_STREAM, PROTOCOL_TLS, PROTOCOL_DATAGRAM};
    const unsigned choice = take_choice(&input);
    char *word = string_of(input);

    for (enum address_role role = ROLE_TARGET; role <= ROLE_LISTENING; role++)
        check_word(word, (struct address_syntax){role, protocols[choice % 3], choice % 4 == 3});
    free(word);
}
