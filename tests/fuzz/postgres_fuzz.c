/* The replies to PostgreSQL's start-up message. */
#include "dialogue.h"

static void fuzz(struct bytes input)
{
    check_probe("postgres", input);
}
