#include "layer/socks.h"

#include <errno.h>

#include "util/ip.h"
#include "util/list.h"

enum { COMMAND_CONNECT = 1, SOCKS4_GRANTED = 90, SOCKS4_REJECTED = 91, SOCKS4_REPLY_SIZE = 8 };
enum { METHOD_NONE = 0, METHOD_PASSWORD = 2, LOGIN_VERSION = 1 };
enum { TYPE_IPV4 = 1, TYPE_NAME = 3, TYPE_IPV6 = 4 };

static void add_terminated(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string) + 1);
}

static void add_counted(struct text *text, const char *string)
{
    text_add_byte(text, strlen(string));
    text_add_bytes(text, string, strlen(string));
}

void socks4_add_request(const struct proxy_talk *talk, struct text *request)
{
    static const char name_follows[] = {0, 0, 0, 1};
    union ip ip;
    const bool is_ipv4 = ip_parse(&ip, talk->target->host) && ip.any.sa_family == AF_INET;

    text_add_byte(request, 4);
    text_add_byte(request, COMMAND_CONNECT);
    text_add_u16(request, talk->target->port);
    text_add_bytes(request, is_ipv4 ? ip_raw(&ip).data : name_follows, sizeof name_follows);
    add_terminated(request, talk->options->user != NULL ? talk->options->user : "");
    if (!is_ipv4)
        add_terminated(request, talk->target->host);
}

struct parsed socks4_read_reply(struct proxy_talk *talk, struct bytes reply, struct fault *fault)
{
    if (reply.size > 0 && bytes_at(reply, 0) != 0)
        return PARSED_FAIL(fault, "the proxy doesn't speak SOCKS4 (see -X)");
    if (reply.size > 1 && bytes_at(reply, 1) != SOCKS4_GRANTED)
        return PARSED_FAIL(fault, "the proxy refused %s (SOCKS4 code %u)",
                           bytes_at(reply, 1) == SOCKS4_REJECTED ? "or could not connect"
                                                                 : "the user name",
                           bytes_at(reply, 1));
    if (reply.size >= SOCKS4_REPLY_SIZE)
        talk->stage = PROXY_DONE;
    return parsed_size(reply, SOCKS4_REPLY_SIZE);
}

static void add_tunnel_request(const struct address *target, struct text *request)
{
    static const char head[] = {5, COMMAND_CONNECT, 0};
    union ip ip;

    text_add_bytes(request, head, sizeof head);
    if (ip_parse(&ip, target->host)) {
        text_add_byte(request, ip.any.sa_family == AF_INET ? TYPE_IPV4 : TYPE_IPV6);
        text_add_bytes(request, ip_raw(&ip).data, ip_raw(&ip).size);
    } else {
        text_add_byte(request, TYPE_NAME);
        add_counted(request, target->host);
    }
    text_add_u16(request, target->port);
}

void socks5_add_request(const struct proxy_talk *talk, struct text *request)
{
    static const char methods[] = {METHOD_NONE, METHOD_PASSWORD};
    const size_t method_count = talk->options->user != NULL ? 2 : 1;

    if (talk->stage == PROXY_GREETING) {
        text_add_byte(request, 5);
        text_add_byte(request, method_count);
        text_add_bytes(request, methods, method_count);
    } else if (talk->stage == PROXY_LOGIN && talk->options->user != NULL) {
        text_add_byte(request, LOGIN_VERSION);
        add_counted(request, talk->options->user);
        add_counted(request, talk->options->password);
    } else {
        add_tunnel_request(talk->target, request);
    }
}

static struct parsed read_method(struct proxy_talk *talk, struct bytes reply, struct fault *fault)
{
    const unsigned method = bytes_at(reply, 1);

    if (method != METHOD_NONE && talk->options->user == NULL)
        return PARSED_FAIL(fault, "the proxy requires authentication (see -P)");
    if (method != METHOD_NONE && method != METHOD_PASSWORD)
        return PARSED_FAIL(fault, "the proxy accepts none of our authentication methods");
    talk->stage = method == METHOD_NONE ? PROXY_TUNNEL : PROXY_LOGIN;
    return parsed_size(reply, 2);
}

static struct parsed read_login(struct proxy_talk *talk, struct bytes reply, struct fault *fault)
{
    if (bytes_at(reply, 1) != 0)
        return PARSED_FAIL(fault, "proxy authentication failed: wrong user name or password");
    talk->stage = PROXY_TUNNEL;
    return parsed_size(reply, 2);
}

static struct parsed read_tunnel(struct proxy_talk *talk, struct bytes reply, struct fault *fault)
{
    static const int causes[] = {0, 0, EACCES, ENETUNREACH, EHOSTUNREACH, ECONNREFUSED, ETIMEDOUT};
    enum { TYPE_AT = 3, ADDRESS_AT = 4, PORT_SIZE = 2 };
    const unsigned code = bytes_at(reply, 1);

    if (code != 0)
        return PARSED_FAIL_ERRNO(fault, code < COUNT(causes) ? causes[code] : 0,
                                 "the proxy could not connect (SOCKS5 code %u)", code);
    if (reply.size <= ADDRESS_AT)
        return parsed_part();
    const unsigned type = bytes_at(reply, TYPE_AT);
    if (type != TYPE_IPV4 && type != TYPE_IPV6 && type != TYPE_NAME)
        return PARSED_FAIL(fault, "the proxy sent a malformed SOCKS5 reply");
    const size_t size = ADDRESS_AT + PORT_SIZE +
                        (type == TYPE_IPV4   ? sizeof(struct in_addr)
                         : type == TYPE_IPV6 ? sizeof(struct in6_addr)
                                             : 1 + bytes_at(reply, ADDRESS_AT));
    if (reply.size >= size)
        talk->stage = PROXY_DONE;
    return parsed_size(reply, size);
}

struct parsed socks5_read_reply(struct proxy_talk *talk, struct bytes reply, struct fault *fault)
{
    if (reply.size > 0 && talk->stage != PROXY_LOGIN && bytes_at(reply, 0) != 5)
        return PARSED_FAIL(fault, "the proxy doesn't speak SOCKS5 (see -X)");
    if (reply.size < 2)
        return parsed_part();
    if (talk->stage == PROXY_GREETING)
        return read_method(talk, reply, fault);
    return talk->stage == PROXY_LOGIN ? read_login(talk, reply, fault)
                                      : read_tunnel(talk, reply, fault);
}
