/* From the words of the command line, and of a config file, to options and rules. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <stdio.h>

#include "cli/password.h"
#include "server/server.h"

enum cli_request { CLI_RUN, CLI_HELP, CLI_VERSION };

struct cli {
    size_t argc;
    char *const *argv;
    struct rule *own; /* the command line's rule, whose words the options below point into */
    enum cli_request request;
    struct server_options server;
    struct log_options log;
    const char *config;
    char *const *command; /* to become after a check that passed; or NULL */
    struct password password;
    char key_passphrase[TLS_PASSPHRASE_SIZE];
    bool has_loaded; /* from then on, nobody is asked for a password */
};

/* Borrows the arguments. What it has learnt of the log's options is set also after a failure. */
bool cli_parse(struct cli *cli, size_t argc, char *const argv[], struct fault *fault);

/* Makes the rules afresh: those of the config file, or the command line's one. */
bool cli_load(struct cli *cli, struct rule_set *set, struct fault *fault);

/* The same, from a config file that is open. */
bool cli_load_file(struct cli *cli, FILE *file, struct rule_set *set, struct fault *fault);

void cli_destroy(struct cli *cli);

/* Only a verbose one explains every option. */
void cli_print_help(const char *program, bool verbose);
void cli_print_version(void);

#endif
