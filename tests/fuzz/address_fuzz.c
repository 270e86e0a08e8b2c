/* One word as an address, in every role. The first byte stands for -u, --tls and -U. */
#include "addresses.h"

/* The parts lie in the word in their order, and the login ends where the host begins. */
static void check_url(const struct url *url, const char *word)
{
    if (url->path.data == NULL)
        return;
    REQUIRE(url->user.data > word && url->password.data >= url->user.data + url->user.size);
    REQUIRE(url->path.data > url->password.data + url->password.size);
    REQUIRE(!url_has_login(url) || url->password.data[url->password.size] == '@');
    REQUIRE(url->query.data == url->path.data + url->path.size);
    REQUIRE(url->query.data + url->query.size <= word + size_min(strlen(word), URL_MAX));
}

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
                address_parse_port(&address, "80", syntax, &fault));
    check_address(&address, syntax.role);
    check_url(&address.url, word);
}

static void fuzz(struct bytes input)
{
    static const enum protocol protocols[] = {PROTOCOL_STREAM, PROTOCOL_TLS, PROTOCOL_DATAGRAM};
    const unsigned choice = take_choice(&input);
    char *word = string_of(input);

    for (enum address_role role = ROLE_TARGET; role <= ROLE_LISTENING; role++)
        check_word(word, (struct address_syntax){role, protocols[choice % 3], choice % 4 == 3,
                                                 false, true});
    free(word);
}
