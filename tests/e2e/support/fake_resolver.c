/* A getaddrinfo for LD_PRELOAD that never asks DNS.
 *
 * Every lookup rereads the file $FAKE_RESOLVER_TABLE, whose lines are "NAME DELAY_MS ADDRESS...",
 * and appends its name to $FAKE_RESOLVER_LOG. A name without a line or without addresses fails.
 * The word "again" in place of the addresses is a temporary failure. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <dlfcn.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { LINE_SIZE = 4096 };

typedef int lookup_function(const char *, const char *, const struct addrinfo *,
                            struct addrinfo **);

static int look_up_numeric(const char *host, const char *service, const struct addrinfo *hints,
                           struct addrinfo **result)
{
    void *symbol = dlsym(RTLD_NEXT, "getaddrinfo");
    lookup_function *real;
    memcpy(&real, &symbol, sizeof real);

    struct addrinfo numeric = hints ? *hints : (struct addrinfo){0};
    numeric.ai_flags |= AI_NUMERICHOST;
    return real(host, service, &numeric, result);
}

static FILE *open_named_by(const char *variable, const char *mode)
{
    const char *path = getenv(variable);
    return path ? fopen(path, mode) : NULL;
}

static bool find_line(const char *name, char line[LINE_SIZE])
{
    FILE *table = open_named_by("FAKE_RESOLVER_TABLE", "re");
    if (!table)
        return false;
    size_t length = strlen(name);
    bool found = false;
    while (!found && fgets(line, LINE_SIZE, table))
        found = strncmp(line, name, length) == 0 && line[length] == ' ';
    fclose(table);
    return found;
}

static void log_lookup(const char *name)
{
    FILE *log = open_named_by("FAKE_RESOLVER_LOG", "ae");
    if (!log)
        return;
    fprintf(log, "%s\n", name);
    fclose(log);
}

/* Like a real lookup, this is not cut short by a signal. */
static void pause_for(long milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0)
        continue;
}

/* Chains the C library's own results, which glibc's freeaddrinfo releases node by node. */
static int answer_with(char *addresses, const char *service, const struct addrinfo *hints,
                       struct addrinfo **result)
{
    struct addrinfo **tail = result;
    char *rest = NULL;
    *result = NULL;
    for (char *word = strtok_r(addresses, " \n", &rest); word;
         word = strtok_r(NULL, " \n", &rest)) {
        if (look_up_numeric(word, service, hints, tail) != 0)
            *tail = NULL;
        while (*tail)
            tail = &(*tail)->ai_next;
    }
    return *result ? 0 : EAI_NONAME;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                struct addrinfo **result)
{
    int status = look_up_numeric(host, service, hints, result);
    if (status != EAI_NONAME || !host || (hints && (hints->ai_flags & AI_NUMERICHOST)))
        return status;

    char line[LINE_SIZE];
    bool known = find_line(host, line);
    log_lookup(host);
    if (!known)
        return EAI_NONAME;
    char *addresses = NULL;
    pause_for(strtol(line + strlen(host), &addresses, 10));
    if (strcmp(addresses, " again\n") == 0)
        return EAI_AGAIN;
    return answer_with(addresses, service, hints, result);
}
