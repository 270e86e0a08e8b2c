/* The greetings that are lines of text. */
#include "dialogue.h"
#include "util/list.h"

static void fuzz(struct bytes input)
{
    static const char *const schemes[] = {"smtp", "ftp", "imap", "pop3", "ssh"};
    const unsigned choice = take_choice(&input);

    check_probe(schemes[choice % COUNT(schemes)], input);
}
