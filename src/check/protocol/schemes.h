/* The schemes of URLs: where each connects, and what a check asks there. */
#ifndef CHECK_PROTOCOL_SCHEMES_H
#define CHECK_PROTOCOL_SCHEMES_H

#include "check/protocol/probe.h"

struct scheme {
    const char *name;
    uint16_t port;
    bool is_tls;
    const struct check_protocol *protocol; /* NULL for a plain check */
};

/* In any case. NULL for one that is not in the table. */
const struct scheme *scheme_find(const char *name);

/* Whether the connection starts with TLS. */
bool scheme_starts_with_tls(const struct url *url);

extern const struct check_protocol check_amqp;
extern const struct check_protocol check_ftp;
extern const struct check_protocol check_http;
extern const struct check_protocol check_imap;
extern const struct check_protocol check_mongodb;
extern const struct check_protocol check_mysql;
extern const struct check_protocol check_pop3;
extern const struct check_protocol check_postgres;
extern const struct check_protocol check_redis;
extern const struct check_protocol check_smtp;
extern const struct check_protocol check_ssh;

#endif
