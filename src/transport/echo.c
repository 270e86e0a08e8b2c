#include "transport/opener.h"

static const char *echo_name(const struct endpoint *endpoint, bool as_sink)
{
    return "echo";
}

static void echo_open(struct opener *opener)
{
    opener_connected(opener, NULL, NULL);
}

const struct transport echo_transport = {
    .kind = ADDRESS_ECHO, .name = echo_name, .reflects = true, .open = echo_open};
