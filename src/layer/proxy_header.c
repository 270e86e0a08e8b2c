#include "layer/proxy_header.h"

#include <stdlib.h>

#include "layer/handshake.h"

#define V1_START "PROXY "
#define ACTIVITY " before the end of the PROXY header"
#define MALFORMED "the PROXY header is malformed"

static const char v2_start[12] = {'\r', '\n', '\r', '\n', 0, '\r', '\n', 'Q', 'U', 'I', 'T', '\n'};

enum { V1_MAX = 107, V1_WORDS = 6 };
enum { V2_COMMAND_AT = 12, V2_FAMILY_AT = 13, V2_LENGTH_AT = 14, V2_ADDRESSES_AT = 16 };
enum { V2_LOCAL = 0x20, V2_PROXY = 0x21, V2_UNSPEC = 0, V2_TCP4 = 0x11, V2_TCP6 = 0x21 };

static void add_v1(const struct proxy_header *header, struct text *text)
{
    if (!ip_is_set(&header->source)) {
        text_add(text, V1_START "UNKNOWN\r\n");
        return;
    }
    text_add(text, V1_START "TCP%d %s %s %u %u\r\n",
             header->source.any.sa_family == AF_INET ? 4 : 6, ip_host(&header->source).text,
             ip_host(&header->destination).text, ip_port(&header->source),
             ip_port(&header->destination));
}

static void add_v2(const struct proxy_header *header, struct text *text)
{
    const size_t size = ip_raw(&header->source).size;
    const bool is_ipv4 = header->source.any.sa_family == AF_INET;

    text_add_bytes(text, v2_start, sizeof v2_start);
    text_add_byte(text, size == 0 ? V2_LOCAL : V2_PROXY);
    text_add_byte(text, size == 0 ? V2_UNSPEC : is_ipv4 ? V2_TCP4 : V2_TCP6);
    text_add_u16(text, size == 0 ? 0 : 2 * (size + sizeof(uint16_t)));
    if (size == 0)
        return;
    text_add_bytes(text, ip_raw(&header->source).data, size);
    text_add_bytes(text, ip_raw(&header->destination).data, size);
    text_add_u16(text, ip_port(&header->source));
    text_add_u16(text, ip_port(&header->destination));
}

void proxy_header_add(const struct proxy_header *header, enum proxy_version version,
                      struct text *text)
{
    if (version == PROXY_V1)
        add_v1(header, text);
    else
        add_v2(header, text);
}

static bool parse_v1_end(union ip *ip, int family, const char *host, const char *port)
{
    const size_t digits = strspn(port, "0123456789");
    const long number = strtol(port, NULL, 10);

    if (!ip_parse(ip, host) || ip->any.sa_family != family || digits == 0 || port[digits] != '\0' ||
        number > UINT16_MAX)
        return false;
    ip_set_port(ip, (uint16_t)number);
    return true;
}

/* Cuts the line at each space. */
static bool parse_v1_line(struct proxy_header *header, char *line)
{
    char *words[V1_WORDS] = {line};
    size_t count = 1;

    for (char *space; count < V1_WORDS && (space = strchr(words[count - 1], ' ')) != NULL;) {
        *space = '\0';
        words[count++] = space + 1;
    }
    if (count > 1 && strcmp(words[1], "UNKNOWN") == 0)
        return true;
    if (count < V1_WORDS || (strcmp(words[1], "TCP4") != 0 && strcmp(words[1], "TCP6") != 0))
        return false;
    const int family = words[1][3] == '4' ? AF_INET : AF_INET6;
    return parse_v1_end(&header->source, family, words[2], words[4]) &&
           parse_v1_end(&header->destination, family, words[3], words[5]);
}

static struct parsed parse_v1(struct proxy_header *header, struct bytes input, struct fault *fault)
{
    const char *newline = memchr(input.data, '\n', size_min(input.size, V1_MAX));
    char line[V1_MAX] = "";

    if (newline == NULL)
        return input.size < V1_MAX ? parsed_part()
                                   : PARSED_FAIL(fault, "the PROXY header is too long");
    const size_t length = (size_t)(newline - input.data) - 1;
    memcpy(line, input.data, length);
    if (newline[-1] != '\r' || strlen(line) != length || !parse_v1_line(header, line))
        return PARSED_FAIL(fault, MALFORMED);
    return parsed_size(input, length + 2);
}

static bool parse_v2_addresses(struct proxy_header *header, int family, struct bytes block)
{
    const size_t size = family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);

    if (block.size < 2 * (size + sizeof(uint16_t)))
        return false;
    header->source = ip_make(family, block.data, bytes_u16(block, 2 * size));
    header->destination = ip_make(family, block.data + size, bytes_u16(block, 2 * size + 2));
    return true;
}

/* Extensions, and the addresses of other protocols, are skipped. */
static struct parsed parse_v2(struct proxy_header *header, struct bytes input, struct fault *fault)
{
    if (input.size < V2_ADDRESSES_AT)
        return parsed_part();
    const unsigned command = bytes_at(input, V2_COMMAND_AT);
    const unsigned family = bytes_at(input, V2_FAMILY_AT);
    const struct bytes block = {input.data + V2_ADDRESSES_AT, bytes_u16(input, V2_LENGTH_AT)};
    const struct parsed parsed = parsed_size(input, V2_ADDRESSES_AT + block.size);

    if (command != V2_LOCAL && (command != V2_PROXY || family >> 4 > 3 || (family & 15) > 2))
        return PARSED_FAIL(fault, MALFORMED);
    if (V2_ADDRESSES_AT + block.size > PROXY_HEADER_MAX)
        return PARSED_FAIL(fault, "the PROXY header is too long");
    if (parsed.state == PARSED_WHOLE && command == V2_PROXY &&
        (family == V2_TCP4 || family == V2_TCP6) &&
        !parse_v2_addresses(header, family == V2_TCP4 ? AF_INET : AF_INET6, block))
        return PARSED_FAIL(fault, MALFORMED);
    return parsed;
}

struct parsed proxy_header_parse(struct proxy_header *header, struct bytes input,
                                 struct fault *fault)
{
    memset(header, 0, sizeof *header);
    if (bytes_may_start(input, V1_START, strlen(V1_START)))
        return parse_v1(header, input, fault);
    if (bytes_may_start(input, v2_start, sizeof v2_start))
        return parse_v2(header, input, fault);
    return PARSED_FAIL(fault, "the PROXY header is missing");
}

static bool is_sent(const struct endpoint *endpoint)
{
    return endpoint->options->send_proxy != PROXY_NO_HEADER && !endpoint->is_left;
}

static bool send_header(struct handshake *handshake, struct text *message)
{
    if (handshake->round == 0)
        proxy_header_add(&handshake->client, handshake->endpoint->options->send_proxy, message);
    return handshake->round == 0;
}

const struct layer send_header_layer = {.applies = is_sent,
                                        .request = send_header,
                                        .message_max = PROXY_HEADER_MAX,
                                        .activity = ACTIVITY};

static bool is_required(const struct endpoint *endpoint)
{
    return endpoint->options->accept_proxy && endpoint->listens;
}

static bool await_header(struct handshake *handshake, struct text *message)
{
    return handshake->round == 0;
}

/* Where the header names nobody, the connection speaks for itself. */
static struct parsed read_header(struct handshake *handshake, struct bytes input)
{
    struct proxy_header header;
    const struct parsed parsed = proxy_header_parse(&header, input, &handshake->fault);

    if (parsed.state == PARSED_WHOLE && ip_is_set(&header.source))
        handshake->client = header;
    return parsed;
}

const struct layer accept_header_layer = {.applies = is_required,
                                          .request = await_header,
                                          .reply = read_header,
                                          .message_max = PROXY_HEADER_MAX,
                                          .activity = ACTIVITY};
