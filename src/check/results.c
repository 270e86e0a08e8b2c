#include "check/results.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "check/protocol/schemes.h"
#include "connection/announce.h"

bool check_results_init(struct check_results *results, const struct rule *rule, struct log *log)
{
    *results = (struct check_results){
        log, rule, calloc(rule->target_count, sizeof(struct target_result)), 0, 0};
    for (size_t i = 0; results->items != NULL && i < rule->target_count; i++) {
        struct target_result *result = &results->items[i];
        const struct address *address = &rule->targets[i].address;

        result->address = address;
        result->figures = figures_none();
        result->port_count = 1U + address->last_port - address->port;
        result->ports_passed = calloc(result->port_count, sizeof(bool));
        result->lines = calloc(result->port_count, sizeof(char *));
        if (result->ports_passed == NULL || result->lines == NULL)
            return false;
    }
    return results->items != NULL;
}

void check_results_destroy(struct check_results *results)
{
    for (size_t i = 0; results->items != NULL && i < results->rule->target_count; i++) {
        struct target_result *result = &results->items[i];

        for (size_t port = 0; result->lines != NULL && port < result->port_count; port++)
            free(result->lines[port]);
        free(result->lines);
        free(result->ports_passed);
    }
    free(results->items);
}

/* Where there is no status line, a log would stay empty for as long as the wait lasts. */
static void tell_of_wait(const struct check_results *results, const struct attempt *attempt)
{
    if (results->log->options.verbose && results->rule->options.wait != UNSET &&
        !log_is_terminal(results->log))
        announce_wait(results->log, &attempt->fault);
}

/* The line of -v. NULL when memory is short. */
static char *describe(const struct attempt *attempt)
{
    char line[LOG_LINE_MAX];
    struct text text = text_on(line, sizeof line);

    text_add(&text, "%s", attempt->fault.text);
    if (!attempt->rule->options.is_like_nc) {
        text_add(&text, " --");
        figures_add_text(&text, &attempt->figures);
    }
    return strdup(line);
}

void check_results_note(struct check_results *results, struct target_result *result,
                        const struct attempt *attempt)
{
    const int index = attempt->endpoint.address.port - result->address->port;

    result->ports_passed[index] = attempt->passed;
    result->passes += attempt->passed;
    if (attempt->passed || result->passes == 0)
        result->figures = attempt->figures;
    if (!attempt->passed && result->fault.text[0] == '\0')
        tell_of_wait(results, attempt);
    if (!attempt->passed)
        result->fault = attempt->fault;
    if (results->log->options.verbose) {
        free(result->lines[index]);
        result->lines[index] = describe(attempt);
    }
}

static void print_line(const struct check_results *results, const char *line, bool passed)
{
    const struct log_entry entry = {passed ? "connected" : "error",
                                    LOG_WAITS | (passed ? LOG_PLAIN : LOG_PREFIXED), NULL};

    log_write(results->log, entry, "%s", line);
}

/* False if it had to stop at a port that has no result yet. */
static bool print_ports(struct check_results *results, const struct target_result *result)
{
    for (size_t *port = &results->printed_ports; *port < result->port_count; ++*port) {
        if (result->lines[*port] != NULL)
            print_line(results, result->lines[*port], result->ports_passed[*port]);
        else if (!result->is_final)
            return false;
    }
    return true;
}

void check_results_print_ready(struct check_results *results)
{
    while (results->log->options.verbose && results->printed < results->rule->target_count) {
        const struct target_result *result = &results->items[results->printed];

        if ((results->rule->options.wait != UNSET && !result->is_final) ||
            !print_ports(results, result))
            return;
        results->printed++;
        results->printed_ports = 0;
    }
}

/* A cause without the words in front that name its port. */
static const char *short_cause(const struct target_result *result)
{
    return result->fault.text[0] != '\0' ? fault_cause(&result->fault) : "no answer yet";
}

/* The count comes first, since the terminal may cut the rest. */
void check_results_show_status(const struct check_results *results, usec waited)
{
    const size_t count = results->rule->target_count;
    const char *separator = "";
    size_t awaited = 0;
    char line[LOG_LINE_MAX / 4];
    struct text text = text_on(line, sizeof line);

    for (size_t i = 0; i < count; i++)
        awaited += !results->items[i].passed;
    text_add(&text, "%.0fs waiting for ", usec_to_seconds(waited));
    if (awaited > 1)
        text_add(&text, "%zu of %zu: ", awaited, count);
    for (size_t i = 0; i < count && text.length + 1 < sizeof line; i++) {
        const struct target_result *result = &results->items[i];

        if (result->passed)
            continue;
        text_add(&text, "%s%s (%s)", separator, address_name(result->address).text,
                 short_cause(result));
        separator = ", ";
    }
    log_status(results->log, line);
}

struct error_line {
    char text[sizeof(struct fault) + sizeof(struct address_name)];
};

static struct error_line error_of(const struct check_results *results,
                                  const struct target_result *result)
{
    struct error_line line;
    struct text text = text_on(line.text, sizeof line.text);

    if (result->fault.text[0] == '\0')
        text_add(&text, "%s: no answer yet", address_name(result->address).text);
    else if (result->port_count > 1 && !results->rule->options.closed)
        text_add(&text, "%s: no port passed: %s", address_name(result->address).text,
                 short_cause(result));
    else
        text_add(&text, "%s", result->fault.text);
    return line;
}

struct address_name target_result_name(const struct target_result *result)
{
    const struct url *url = &result->address->url;
    struct address bare = *result->address;
    struct address_name name;
    struct text text = text_on(name.text, sizeof name.text);

    if (url->scheme == NULL)
        return address_name(result->address);
    bare.protocol = PROTOCOL_STREAM;
    text_add(&text, "%s://%s", url->scheme->name, address_name(&bare).text);
    url_add_encoded(&text, url->path);
    return name;
}

void target_result_add_names(struct text *fields, const struct target_result *result)
{
    log_add_field(fields, "target", address_name(result->address).text);
    if (result->address->url.scheme != NULL)
        log_add_field(fields, "url", target_result_name(result).text);
}

static void print_ports_passed(const struct target_result *result)
{
    const char *separator = "";

    printf(",\"ports\":[");
    for (size_t i = 0; i < result->port_count; i++) {
        if (result->ports_passed[i]) {
            printf("%s%zu", separator, result->address->port + i);
            separator = ",";
        }
    }
    printf("]");
}

void check_results_print_json(const struct check_results *results,
                              const struct target_result *result, int64_t round)
{
    char line[4 * LOG_LINE_MAX]; /* for every text at its longest, escaped */
    struct text text = text_on(line, sizeof line);

    text_add(&text, "{\"event\":\"check\",\"ok\":%s,\"ms\":%.3f", result->passed ? "true" : "false",
             usec_to_ms(result->took));
    if (round > 0)
        text_add(&text, ",\"seq\":%lld", (long long)round);
    target_result_add_names(&text, result);
    if (result->passed)
        text_add(&text, ",\"error\":null");
    else
        log_add_field(&text, "error", error_of(results, result).text);
    figures_add_json(&text, &result->figures);
    printf("%s", line);
    if (result->port_count > 1)
        print_ports_passed(result);
    printf("}\n");
}

bool check_results_flush(struct fault *fault)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           FAIL_ERRNO(fault, STATUS_BROKEN, errno, "stdout");
}

void check_results_conclude(struct check_results *results, bool passed)
{
    const bool is_verbose = results->log->options.verbose;

    log_status(results->log, "");
    for (size_t i = 0; i < results->rule->target_count; i++) {
        struct target_result *result = &results->items[i];

        result->is_final = true;
        check_results_print_ready(results);
        if (!passed && !result->passed && !is_verbose && !results->rule->options.is_like_nc)
            print_line(results, error_of(results, result).text, false);
        if (results->log->options.json)
            check_results_print_json(results, result, 0);
    }
}
