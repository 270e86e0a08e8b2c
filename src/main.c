#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "server/signals.h"

static bool load_rules(void *cli, struct rule_set *set, struct fault *fault)
{
    return cli_load(cli, set, fault);
}

static int report(struct log *log, const struct fault *fault)
{
    const int status = fault_exit_status(fault);
    char fields[32];

    snprintf(fields, sizeof fields, ",\"status\":%d", status);
    if (status != 0 && fault->text[0] != '\0')
        log_about(log, log_blamed(log),
                  (struct log_entry){"error", LOG_PREFIXED | LOG_WAITS, fields}, "%s", fault->text);
    log_close(log);
    return status;
}

static void inform(const struct cli *cli, const char *program, struct fault *fault)
{
    if (cli->request == CLI_HELP)
        cli_print_help(program, cli->log.verbose);
    else
        cli_print_version();
    if (fflush(stdout) != 0)
        fault_record(fault, STATUS_BROKEN, errno, "stdout");
}

/* So that a shell sees the interruption. PID 1 can't die of its own signal. */
static int die_of(int number, struct log *log)
{
    log_close(log);
    signal(number, SIG_DFL);
    raise(number);
    return EXIT_SIGNAL_BASE + number;
}

static int become(char *const command[], struct log *log)
{
    struct fault fault;

    log_close(log);
    signals_ignore_write_errors(false);
    execvp(command[0], command);
    fault_record_unrunnable(&fault, command[0], errno);
    return report(log, &fault);
}

static int run(struct cli *cli, struct rule_set *rules, struct log *log)
{
    struct fault fault = {0};

    const int fatal_signal =
        server_run(&cli->server, rules, (struct rule_loader){load_rules, cli}, log, &fault);
    /* Endpoints give back what they hold outside the process, also if it is to die of a signal. */
    if (cli->command == NULL)
        rule_set_clear(rules);
    if (fatal_signal != 0)
        return die_of(fatal_signal, log);
    if (cli->command != NULL && fault.status == STATUS_OK && !cli->server.dry_run)
        return become(cli->command, log);
    return report(log, &fault);
}

int main(int argc, char *argv[])
{
    /* A reload's thread may use this until the very end. */
    static struct cli cli;
    struct rule_set rules = {0};
    struct fault fault = {0};
    struct log log;

    if (argc < 1 || !stdio_fd_fill_gaps())
        return STATUS_BROKEN;
    const char *slash = strrchr(argv[0], '/');
    log_init(&log, slash != NULL ? slash + 1 : argv[0], signals_ending());
    signals_ignore_write_errors(true);
    const bool parsed = cli_parse(&cli, (size_t)argc, argv, &fault);
    log.options = cli.log;
    if (parsed && cli.request != CLI_RUN)
        inform(&cli, log.program, &fault);
    if (!parsed || cli.request != CLI_RUN)
        return report(&log, &fault);
    const int status = run(&cli, &rules, &log);
    rule_set_clear(&rules);
    return status;
}
