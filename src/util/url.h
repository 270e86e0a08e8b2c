/* What a URL holds besides its address. */
#ifndef UTIL_URL_H
#define UTIL_URL_H

#include "util/text.h"

enum { URL_MAX = 8192 };

/* The parts point into the URL, and are still percent-encoded. One that is absent is empty. */
struct url {
    const struct scheme *scheme; /* NULL unless it is a URL of a known scheme */
    struct bytes user;
    struct bytes password;
    struct bytes path;  /* with its leading slash */
    struct bytes query; /* with its question mark */
};

/* A percent sign without two hex digits after it stands for itself. */
void url_add_decoded(struct text *text, struct bytes part);

/* Percent-encodes spaces, control characters and all that is not ASCII. */
void url_add_encoded(struct text *text, struct bytes part);

/* Whether the query has this NAME=VALUE, in any case. */
bool url_has_setting(const struct url *url, const char *setting);

static inline bool url_has_login(const struct url *url)
{
    return url->user.size > 0 || url->password.size > 0;
}

#endif
