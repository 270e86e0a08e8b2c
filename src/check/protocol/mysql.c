/* MySQL and MariaDB: the greeting, and a login that may be denied. */
#include "check/protocol/schemes.h"
#include "layer/mysql_handshake.h"

enum { AWAITS_GREETING, AWAITS_LOGIN_REPLY };

static void log_in(struct dialogue *dialogue)
{
    mysql_add_login(&dialogue->output, probe_question(dialogue)->address->starttls != NULL);
    dialogue->stage = AWAITS_LOGIN_REPLY;
}

static void begin(struct probe *probe)
{
    if (probe->question.address->starttls != NULL)
        log_in(&probe->dialogue);
}

static struct parsed read_packet(struct dialogue *dialogue, struct bytes input)
{
    bool offers_tls = false;

    if (dialogue->stage != AWAITS_GREETING)
        return mysql_read_login_reply(dialogue, input);
    const struct parsed parsed = mysql_read_greeting(dialogue, input, &offers_tls);
    if (parsed.state == PARSED_WHOLE)
        log_in(dialogue);
    return parsed;
}

const struct check_protocol check_mysql = {
    .begin = begin, .read = read_packet, .starttls = &starttls_mysql, .must_finish = true};
