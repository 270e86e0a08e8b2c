/* The reply to an HTTP check's GET. */
#include "dialogue.h"

static void fuzz(struct bytes input)
{
    check_probe("http", input);
}
