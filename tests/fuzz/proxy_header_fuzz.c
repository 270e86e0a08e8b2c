/* The PROXY protocol's header: whatever is accepted survives being sent on in either version. */
#include "layer/proxy_header.h"
#include "message.h"

static struct parsed parse(void *header, struct bytes input, struct fault *fault)
{
    return proxy_header_parse(header, input, fault);
}

static void check_round_trip(const struct proxy_header *header, enum proxy_version version)
{
    char buffer[PROXY_HEADER_MAX];
    struct text text = text_on(buffer, sizeof buffer);
    struct proxy_header copy;

    proxy_header_add(header, version, &text);
    const struct parsed parsed = parse_prefix(parse, &copy, text.data, text.length);
    REQUIRE(parsed.state == PARSED_WHOLE && parsed.size == text.length);
    REQUIRE(ip_equal(&copy.source, &header->source));
    REQUIRE(ip_equal(&copy.destination, &header->destination));
}

static void fuzz(struct bytes input)
{
    struct proxy_header header;

    if (check_message(parse, &header, input, PROXY_HEADER_MAX).state != PARSED_WHOLE)
        return;
    REQUIRE(header.source.any.sa_family == header.destination.any.sa_family);
    check_round_trip(&header, PROXY_V1);
    check_round_trip(&header, PROXY_V2);
}
