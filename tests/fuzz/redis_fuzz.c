/* The replies to AUTH and PING. */
#include "dialogue.h"

static void fuzz(struct bytes input)
{
    check_probe("redis", input);
}
