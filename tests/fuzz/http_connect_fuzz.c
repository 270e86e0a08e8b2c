/* The reply to HTTP's CONNECT: only a 2xx opens the tunnel, right after its head. */
#include <ctype.h>

#include "proxy_talk.h"

/* Where the first `ending` ends, or SIZE_MAX. */
static size_t end_of(struct bytes reply, const char *ending)
{
    const char *found = memmem(reply.data, reply.size, ending, strlen(ending));

    return found != NULL ? (size_t)(found - reply.data) + strlen(ending) : SIZE_MAX;
}

static size_t head_size(struct bytes reply)
{
    return size_min(end_of(reply, "\n\r\n"), end_of(reply, "\n\n"));
}

static void fuzz(struct bytes input)
{
    const unsigned choice = take_choice(&input);
    struct bytes reply = check_talk(PROXY_CONNECT, choice, input);

    if (reply.size == 0)
        return;
    while (reply.data[9] == '1') {
        const size_t size = head_size(reply);

        REQUIRE(size < reply.size);
        reply = (struct bytes){reply.data + size, reply.size - size};
    }
    REQUIRE(reply.size == head_size(reply));
    REQUIRE(memcmp(reply.data, "HTTP/1.", 7) == 0 && memcmp(reply.data + 8, " 2", 2) == 0);
    REQUIRE(isdigit(bytes_at(reply, 10)) && isdigit(bytes_at(reply, 11)));
    REQUIRE(!isdigit(bytes_at(reply, 12)));
}
