/* The reply to MongoDB's hello. */
#include "dialogue.h"

static void fuzz(struct bytes input)
{
    check_probe("mongodb", input);
}
