#include "server/dry_run.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "connection/prepare.h"
#include "server/privileges.h"

#define DEFAULT_PATH "/bin:/usr/bin"

typedef bool rule_test(const struct rule *rule, struct fault *fault);

/* Returns 0 or an errno, as do the next two. */
static int test_program(const char *path)
{
    struct stat status;

    if (stat(path, &status) != 0 || access(path, X_OK) != 0)
        return errno;
    return S_ISREG(status.st_mode) ? 0 : EACCES;
}

/* As execvp searches. */
static int test_command(const char *name)
{
    const char *variable = getenv("PATH");
    int cause = ENOENT;

    if (strchr(name, '/') != NULL)
        return test_program(name);
    for (const char *next = variable != NULL ? variable : DEFAULT_PATH; name[0] != '\0'; next++) {
        const int length = (int)strcspn(next, ":");
        char path[PATH_MAX];

        snprintf(path, sizeof path, "%.*s%s%s", length, next, length > 0 ? "/" : "", name);
        const int error = test_program(path);
        if (error == 0)
            return 0;
        cause = error == EACCES && access(path, F_OK) == 0 ? EACCES : cause;
        next += length;
        if (*next == '\0')
            break;
    }
    return cause;
}

/* A socket that is there may be that of the server whose next rules these are. */
static int test_socket_file(struct address address)
{
    struct stat status;

    if (lstat(address.host, &status) == 0)
        return S_ISSOCK(status.st_mode) ? 0 : EEXIST;
    if (errno != ENOENT)
        return errno;
    return access(dirname(address.host), W_OK | X_OK) == 0 ? 0 : errno;
}

static bool can_listen_on(const struct address *address, struct fault *fault)
{
    const bool has_file = address->kind == ADDRESS_UNIX && address->host[0] != '@';
    const int error = has_file ? test_socket_file(*address) : 0;

    return error == 0 ||
           FAIL_ERRNO(fault, STATUS_REFUSED, error, "can't listen on %s%s",
                      address_name(address).text, error == ENOENT ? ": its directory" : "");
}

static bool can_listen(const struct rule *rule, struct fault *fault)
{
    return !rule->left.listens || can_listen_on(&rule->left.address, fault);
}

static bool can_capture(const char *path, struct fault *fault)
{
    char copy[PATH_MAX];

    snprintf(copy, sizeof copy, "%s", path);
    return access(path, W_OK) == 0 ||
           (errno == ENOENT && access(dirname(copy), W_OK | X_OK) == 0) ||
           FAIL_ERRNO(fault, STATUS_USAGE, errno, "--pcap: can't write %s", path);
}

static bool has_outputs(const struct server_options *options, struct fault *fault)
{
    return (options->pcap == NULL || can_capture(options->pcap, fault)) &&
           (options->metrics == NULL || can_listen_on(&options->metrics_address, fault) ||
            FAIL_IN(fault, "--metrics"));
}

static bool can_run(const struct rule *rule, struct fault *fault)
{
    const int error = rule->command != NULL ? test_command(rule->command[0]) : 0;

    return error == 0 || FAIL_ERRNO(fault, STATUS_REFUSED, error, "can't run %s", rule->command[0]);
}

static bool has_current_chains(const struct rule *rule, struct fault *fault)
{
    for (size_t i = 0; i <= rule->target_count; i++) {
        const struct tls_context *context = rule_endpoint(rule, i)->tls;

        if (context != NULL && !tls_own_chain_is_current(context, fault))
            return false;
    }
    return true;
}

static bool test_all(const struct rule_set *set, rule_test *test, struct fault *fault)
{
    for (size_t i = 0; i < set->count; i++) {
        if (!test(set->rules[i], fault))
            return rule_blame(set, set->rules[i], fault);
    }
    return true;
}

/* Opening a pipe again would wait for a writer. */
static bool can_be_reread(const char *file, struct fault *fault)
{
    struct stat status;

    return file == NULL || stat(file, &status) != 0 || S_ISREG(status.st_mode) ||
           FAIL_USAGE(fault, "%s is not a file that can be read again", file);
}

static bool can_reload(const struct job *job, usec deadline, struct fault *fault)
{
    struct rule_set set = {0};

    tls_shared_refresh(job->shared_tls);
    const bool is_ready = can_be_reread(job->rules->file, fault) &&
                          job->loader.load(job->loader.data, &set, fault) &&
                          prepare_rules(&set, job->shared_tls, deadline, fault);
    rule_set_clear(&set);
    return is_ready || FAIL_IN(fault, "a reload as the user %s would fail", job->options->user);
}

bool dry_run(const struct job *job, usec deadline, struct fault *fault)
{
    const char *user = job->options->user;

    return test_all(job->rules, has_current_chains, fault) &&
           test_all(job->rules, can_listen, fault) && has_outputs(job->options, fault) &&
           privileges_drop(user, fault) && test_all(job->rules, can_run, fault) &&
           (user == NULL || job->ops->reload == NULL || can_reload(job, deadline, fault));
}
