/* The replies of SOCKS 4 and 5 proxies: only a grant of the right size opens the tunnel. */
#include "proxy_talk.h"

static size_t socks5_reply_size(struct bytes reply)
{
    const unsigned type = bytes_at(reply, 3);

    return type == 1 ? 10 : type == 4 ? 22 : type == 3 ? 7 + bytes_at(reply, 4) : 0;
}

static void fuzz(struct bytes input)
{
    const unsigned choice = take_choice(&input);
    const struct bytes v4 = check_talk(PROXY_SOCKS4, choice, input);
    const struct bytes v5 = check_talk(PROXY_SOCKS5, choice, input);

    if (v4.size > 0)
        REQUIRE(v4.size == 8 && bytes_u16(v4, 0) == 90);
    if (v5.size > 0)
        REQUIRE(v5.size == socks5_reply_size(v5) && bytes_u16(v5, 0) == 0x0500);
}
