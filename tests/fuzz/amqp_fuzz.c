/* The reply to AMQP's protocol header. */
#include "dialogue.h"

static void fuzz(struct bytes input)
{
    check_probe("amqp", input);
}
