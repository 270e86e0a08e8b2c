#include "check/protocol/http_request.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "check/protocol/schemes.h"
#include "util/base64.h"

enum { STATUS_DIGITS = 3, STATUS_LOWEST = 100, STATUS_HIGHEST = 599 };

bool http_header_is_named(struct bytes line, const char *name)
{
    const size_t length = strlen(name);

    return line.size > length && line.data[length] == ':' &&
           strncasecmp(line.data, name, length) == 0;
}

bool http_is_header(const char *line)
{
    const char *at = line;

    while (*at != '\0' && (isalnum((unsigned char)*at) || strchr("!#$%&'*+-.^_`|~", *at) != NULL))
        at++;
    if (at == line || *at != ':')
        return false;
    while (*at == '\t' || !iscntrl((unsigned char)*at))
        at++;
    return *at == '\0';
}

/* Starts the line of a default header, unless --header replaces that. */
static bool add_name(struct text *output, const struct question *question, const char *name)
{
    for (size_t i = 0; i < question->headers.count; i++) {
        if (http_header_is_named(bytes_of(question->headers.items[i]), name))
            return false;
    }
    text_add(output, "\r\n%s: ", name);
    return true;
}

/* A zone means nothing to the server, and is left out. */
static void add_host(struct text *output, const struct question *question)
{
    const char *host = question->address->host;

    if (strchr(host, ':') != NULL)
        text_add(output, "[%.*s]", (int)strcspn(host, "%"), host);
    else
        text_add(output, "%s", host);
    if (question->address->port != question->address->url.scheme->port)
        text_add(output, ":%u", question->address->port);
}

static void add_login(struct text *output, const struct url *url)
{
    char buffer[URL_MAX];
    struct text login = text_on(buffer, sizeof buffer);

    url_add_decoded(&login, url->user);
    text_add(&login, ":");
    url_add_decoded(&login, url->password);
    text_add(output, "Basic ");
    base64_add(output, (struct bytes){login.data, login.length});
}

void http_add_request(struct text *output, const struct question *question)
{
    const struct url *url = &question->address->url;

    text_add(output, "GET %s", url->path.size == 0 ? "/" : "");
    url_add_encoded(output, url->path);
    url_add_encoded(output, url->query);
    text_add(output, " HTTP/1.1");
    if (add_name(output, question, "Host"))
        add_host(output, question);
    if (url_has_login(url) && add_name(output, question, "Authorization"))
        add_login(output, url);
    if (add_name(output, question, "User-Agent"))
        text_add(output, "aerelay");
    if (add_name(output, question, "Accept"))
        text_add(output, "*/*");
    if (add_name(output, question, "Connection"))
        text_add(output, "close");
    for (size_t i = 0; i < question->headers.count; i++)
        text_add(output, "\r\n%s", question->headers.items[i]);
    text_add(output, "\r\n\r\n");
}

/* Moves past a code and returns it; 0 if there is none. */
static unsigned long take_status(const char **at)
{
    if (strspn(*at, "0123456789") != STATUS_DIGITS)
        return 0;
    const unsigned long status = strtoul(*at, NULL, 10);
    *at += STATUS_DIGITS;
    return status >= STATUS_LOWEST && status <= STATUS_HIGHEST ? status : 0;
}

/* False if the list is malformed. */
static bool search_list(const char *at, unsigned status, bool *is_listed)
{
    for (;; at++) {
        const unsigned long first = take_status(&at);
        unsigned long last = first;

        if (*at == '-') {
            at++;
            last = take_status(&at);
        }
        if (first == 0 || last < first)
            return false;
        *is_listed |= status >= first && status <= last;
        if (*at != ',')
            return *at == '\0';
    }
}

bool http_is_status_list(const char *list)
{
    bool is_listed = false;

    return search_list(list, 0, &is_listed);
}

bool http_status_is_listed(const char *list, unsigned status)
{
    bool is_listed = false;

    return search_list(list, status, &is_listed) && is_listed;
}
