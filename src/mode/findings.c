#include "mode/findings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

bool findings_init(struct findings *findings, const struct rule *rule, struct log *log)
{
    *findings =
        (struct findings){log, rule, calloc(rule->target_count, sizeof(struct finding)), 0, 0};
    for (size_t i = 0; findings->items != NULL && i < rule->target_count; i++) {
        struct finding *finding = &findings->items[i];
        const struct address *address = &rule->targets[i].address;

        finding->address = address;
        finding->port_count = 1U + address->last_port - address->port;
        finding->ports_passed = calloc(finding->port_count, sizeof(bool));
        finding->lines = calloc(finding->port_count, sizeof(char *));
        if (finding->ports_passed == NULL || finding->lines == NULL)
            return false;
    }
    return findings->items != NULL;
}

void findings_destroy(struct findings *findings)
{
    for (size_t i = 0; findings->items != NULL && i < findings->rule->target_count; i++) {
        struct finding *finding = &findings->items[i];

        for (size_t port = 0; finding->lines != NULL && port < finding->port_count; port++)
            free(finding->lines[port]);
        free(finding->lines);
        free(finding->ports_passed);
    }
    free(findings->items);
}

/* Where there is no status line, a log would stay empty for as long as the wait lasts. */
static void tell_of_wait(const struct findings *findings, const struct probe *probe)
{
    if (findings->log->options.verbose && findings->rule->options.wait != UNSET &&
        !log_is_terminal(findings->log))
        log_notice(findings->log, "waiting", "waiting: %s", probe->fault.text);
}

void findings_note(struct findings *findings, struct finding *finding, const struct probe *probe)
{
    const int index = probe->address.port - finding->address->port;

    finding->ports_passed[index] = probe->passed;
    finding->passes += probe->passed;
    if (!probe->passed && finding->fault.text[0] == '\0')
        tell_of_wait(findings, probe);
    if (!probe->passed)
        finding->fault = probe->fault;
    if (findings->log->options.verbose) {
        free(finding->lines[index]);
        finding->lines[index] = strdup(probe->fault.text);
    }
}

static void print_line(const struct findings *findings, const char *line, bool passed)
{
    const struct log_entry entry = {passed ? "connected" : "error",
                                    LOG_WAITS | (passed ? LOG_PLAIN : LOG_PREFIXED), NULL};

    log_write(findings->log, entry, "%s", line);
}

/* False if it had to stop at a port that has no result yet. */
static bool print_ports(struct findings *findings, const struct finding *finding)
{
    for (size_t *port = &findings->printed_ports; *port < finding->port_count; ++*port) {
        if (finding->lines[*port] != NULL)
            print_line(findings, finding->lines[*port], finding->ports_passed[*port]);
        else if (!finding->is_final)
            return false;
    }
    return true;
}

void findings_print_ready(struct findings *findings)
{
    while (findings->log->options.verbose && findings->printed < findings->rule->target_count) {
        const struct finding *finding = &findings->items[findings->printed];

        if ((findings->rule->options.wait != UNSET && !finding->is_final) ||
            !print_ports(findings, finding))
            return;
        findings->printed++;
        findings->printed_ports = 0;
    }
}

/* A cause without the words in front that name its port. */
static const char *short_cause(const struct finding *finding)
{
    static const char mark[] = " failed: ";
    const char *cause = strstr(finding->fault.text, mark);

    if (finding->fault.text[0] == '\0')
        return "no answer yet";
    return cause != NULL ? cause + strlen(mark) : finding->fault.text;
}

/* The count comes first, since the terminal may cut the rest. */
void findings_show_status(const struct findings *findings, usec waited)
{
    const size_t count = findings->rule->target_count;
    const char *separator = "";
    size_t awaited = 0;
    char line[LOG_LINE_MAX / 4];
    struct text text = text_on(line, sizeof line);

    for (size_t i = 0; i < count; i++)
        awaited += !findings->items[i].passed;
    text_add(&text, "%.0fs waiting for ", usec_to_seconds(waited));
    if (awaited > 1)
        text_add(&text, "%zu of %zu: ", awaited, count);
    for (size_t i = 0; i < count && text.length + 1 < sizeof line; i++) {
        const struct finding *finding = &findings->items[i];

        if (finding->passed)
            continue;
        text_add(&text, "%s%s (%s)", separator, address_name(finding->address).text,
                 short_cause(finding));
        separator = ", ";
    }
    log_status(findings->log, line);
}

static void add_error(struct text *text, const struct findings *findings,
                      const struct finding *finding)
{
    if (finding->fault.text[0] == '\0')
        text_add(text, "%s: no answer yet", address_name(finding->address).text);
    else if (finding->port_count > 1 && !findings->rule->options.closed)
        text_add(text, "%s: no port passed: %s", address_name(finding->address).text,
                 short_cause(finding));
    else
        text_add(text, "%s", finding->fault.text);
}

static void print_json(const struct finding *finding, const char *error)
{
    char line[LOG_LINE_MAX];
    struct text text = text_on(line, sizeof line);
    const char *separator = "";

    text_add(&text, "{\"event\":\"check\",\"ok\":%s,\"ms\":%.3f",
             finding->passed ? "true" : "false", 1000 * usec_to_seconds(finding->took));
    log_add_field(&text, "target", address_name(finding->address).text);
    if (finding->passed)
        text_add(&text, ",\"error\":null");
    else
        log_add_field(&text, "error", error);
    printf("%s%s", line, finding->port_count > 1 ? ",\"ports\":[" : "");
    for (size_t i = 0; finding->port_count > 1 && i < finding->port_count; i++) {
        if (finding->ports_passed[i]) {
            printf("%s%zu", separator, finding->address->port + i);
            separator = ",";
        }
    }
    printf("%s}\n", finding->port_count > 1 ? "]" : "");
}

bool findings_conclude(struct findings *findings, bool passed, struct fault *fault)
{
    const bool is_verbose = findings->log->options.verbose;

    log_status(findings->log, "");
    for (size_t i = 0; i < findings->rule->target_count; i++) {
        struct finding *finding = &findings->items[i];
        char error[sizeof finding->fault.text + sizeof(struct address_name)];
        struct text text = text_on(error, sizeof error);

        finding->is_final = true;
        findings_print_ready(findings);
        add_error(&text, findings, finding);
        if (!passed && !finding->passed && !is_verbose && !findings->rule->options.is_silent)
            print_line(findings, error, false);
        if (findings->log->options.json)
            print_json(finding, error);
    }
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           FAIL_ERRNO(fault, STATUS_BROKEN, errno, "stdout");
}
