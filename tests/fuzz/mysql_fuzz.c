/* MySQL's greeting, and the replies to a login. */
#include "dialogue.h"

static void fuzz(struct bytes input)
{
    check_probe("mysql", input);
}
