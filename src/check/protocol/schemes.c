#include "check/protocol/schemes.h"

#include <strings.h>

#include "util/list.h"

static const struct scheme schemes[] = {
    {"amqp", 5672, false, &check_amqp},
    {"amqps", 5671, true, &check_amqp},
    {"ftp", 21, false, &check_ftp},
    {"http", 80, false, &check_http},
    {"https", 443, true, &check_http},
    {"imap", 143, false, &check_imap},
    {"imaps", 993, true, &check_imap},
    {"ldaps", 636, true, NULL},
    {"mariadb", 3306, false, &check_mysql},
    {"mongodb", 27017, false, &check_mongodb},
    {"mysql", 3306, false, &check_mysql},
    {"pop3", 110, false, &check_pop3},
    {"pop3s", 995, true, &check_pop3},
    {"postgres", 5432, false, &check_postgres},
    {"postgresql", 5432, false, &check_postgres},
    {"redis", 6379, false, &check_redis},
    {"rediss", 6379, true, &check_redis},
    {"smtp", 25, false, &check_smtp},
    {"smtps", 465, true, &check_smtp},
    {"ssh", 22, false, &check_ssh},
    {"valkey", 6379, false, &check_redis},
    {"valkeys", 6379, true, &check_redis},
    {"ws", 80, false, NULL},
    {"wss", 443, true, NULL},
};

/* SQLAlchemy's URLs name a driver too, as in postgresql+psycopg. Elsewhere a + changes the
 * protocol. */
static bool is_named(const struct scheme *scheme, const char *name)
{
    const bool is_sql = scheme->protocol == &check_postgres || scheme->protocol == &check_mysql;
    const size_t length = strcspn(name, is_sql ? "+" : "");

    return strlen(scheme->name) == length && strncasecmp(name, scheme->name, length) == 0;
}

const struct scheme *scheme_find(const char *name)
{
    for (size_t i = 0; i < COUNT(schemes); i++) {
        if (is_named(&schemes[i], name))
            return &schemes[i];
    }
    return NULL;
}

bool scheme_starts_with_tls(const struct url *url)
{
    if (url->scheme == NULL)
        return false;
    const struct check_protocol *protocol = url->scheme->protocol;
    return url->scheme->is_tls ||
           (protocol != NULL && protocol->asks_for_tls != NULL && protocol->asks_for_tls(url));
}
