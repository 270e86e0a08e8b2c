#include "server/metrics.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/array.h"

enum { LABEL_MAX = METRICS_LINE_MAX / 4 };

/* All that has one value of the label `rule`. */
struct row {
    struct rule *rule; /* NULL if it is not in service */
    struct totals totals;
    uint64_t active;
    char label[];
};

struct metrics {
    struct row **rows;
    size_t count;
    struct last_reload reload;
    /* The next line. */
    size_t family;
    size_t row;
    size_t item;
};

struct family;

struct series {
    struct text *page;
    const struct family *family;
    const struct row *row;
};

/* Writes a row's series by their index, unless that one is to be left out. False past the last. */
typedef bool series_writer(struct series series, size_t index);

struct family {
    const char *name;
    const char *type;
    const char *help;
    series_writer *write;
    enum counter counter; /* for write_counter */
};

/* Lines. */

/* A label must be valid UTF-8, with its quotes and backslashes escaped. */
static void add_label_value(struct text *text, const char *value)
{
    char buffer[LABEL_MAX / 2];
    struct text printable = text_on(buffer, sizeof buffer);

    text_add_printable(&printable, value, strlen(value));
    for (size_t i = 0; i < printable.length; i++) {
        if (buffer[i] == '"' || buffer[i] == '\\')
            text_add_byte(text, '\\');
        text_add_bytes(text, buffer + i, 1);
    }
}

/* All in front of the value. The second label is optional. */
static void add_name(struct series series, const char *suffix, const char *label, const char *value)
{
    text_add(series.page, "aerelay_%s%s{rule=\"%s", series.family->name, suffix, series.row->label);
    if (label != NULL) {
        text_add(series.page, "\",%s=\"", label);
        add_label_value(series.page, value);
    }
    text_add(series.page, "\"} ");
}

static bool write_single(struct series series, size_t index, uint64_t value)
{
    if (index > 0)
        return false;
    add_name(series, "", NULL, NULL);
    text_add(series.page, "%" PRIu64 "\n", value);
    return true;
}

static bool write_active(struct series series, size_t index)
{
    return write_single(series, index, series.row->active);
}

static bool write_counter(struct series series, size_t index)
{
    return write_single(series, index, series.row->totals.counts[series.family->counter]);
}

/* Echo and commands are no targets that could be down. */
static bool dials(const struct rule *rule)
{
    return rule != NULL && endpoint_can_be_down(&rule->targets[0]);
}

/* A rule may name a target twice, to give it a double share. */
static bool is_repeated(const struct rule *rule, size_t index)
{
    const struct address *address = &rule->targets[index].address;

    for (size_t i = 0; i < index; i++) {
        const struct address *earlier = &rule->targets[i].address;

        if (earlier->port == address->port && strcmp(earlier->host, address->host) == 0 &&
            strcmp(address_name(earlier).text, address_name(address).text) == 0)
            return true;
    }
    return false;
}

static bool write_target(struct series series, size_t index)
{
    const struct rule *rule = series.row->rule;

    if (!dials(rule) || index >= rule->target_count)
        return false;
    if (!is_repeated(rule, index)) {
        add_name(series, "", "target", transport_name(&rule->targets[index], false).text);
        text_add(series.page, "%d\n", rule->targets[index].down_until == 0);
    }
    return true;
}

/* An agent's tunnel is its left side, and a hub's are among its targets. */
static bool write_spare_links(struct series series, size_t index)
{
    const struct rule *rule = series.row->rule;

    if (rule == NULL || index > rule->target_count)
        return false;
    const bool is_left = index == rule->target_count;
    const struct endpoint *endpoint = is_left ? &rule->left : &rule->targets[index];
    if (endpoint->transport->spare_links != NULL && (is_left || !is_repeated(rule, index))) {
        add_name(series, "", "tunnel", transport_name(endpoint, false).text);
        text_add(series.page, "%zu\n", endpoint->transport->spare_links(endpoint));
    }
    return true;
}

static uint64_t connects_up_to(const struct totals *totals, size_t bucket)
{
    uint64_t count = 0;

    for (size_t i = 0; i <= bucket; i++)
        count += totals->counts[COUNTER_CONNECTS + i];
    return count;
}

static bool write_connect_times(struct series series, size_t index)
{
    const struct totals *totals = &series.row->totals;
    struct phrase bound = {"+Inf"};

    if (!dials(series.row->rule) || series.row->rule->left.transport->keeps_messages ||
        index > CONNECT_BUCKETS)
        return false;
    if (index < CONNECT_BUCKETS - 1)
        snprintf(bound.text, sizeof bound.text, "%g", usec_to_seconds(connect_bounds[index]));
    if (index < CONNECT_BUCKETS) {
        add_name(series, "_bucket", "le", bound.text);
        text_add(series.page, "%" PRIu64 "\n", connects_up_to(totals, index));
        return true;
    }
    add_name(series, "_sum", NULL, NULL);
    text_add(series.page, "%.6f\n", usec_to_seconds((usec)totals->counts[COUNTER_CONNECT_TIME]));
    add_name(series, "_count", NULL, NULL);
    text_add(series.page, "%" PRIu64 "\n", connects_up_to(totals, CONNECT_BUCKETS - 1));
    return true;
}

static bool write_certificate(struct series series, size_t index)
{
    const struct tls_context *tls = series.row->rule != NULL ? series.row->rule->left.tls : NULL;
    struct tls_own_certificate certificate;
    struct tls_own_certificate earlier;

    if (tls == NULL || !tls_own_certificate(tls, index, &certificate))
        return false;
    for (size_t i = 0; i < index && tls_own_certificate(tls, i, &earlier); i++) {
        if (strcmp(earlier.path, certificate.path) == 0)
            return true;
    }
    add_name(series, "", "file", certificate.path);
    text_add(series.page, "%" PRId64 "\n", certificate.expiry / SECOND);
    return true;
}

// clang-format off
static const struct family families[] = {
    {"connections_active", "gauge", "Connections and datagram flows that are open.", .write = write_active},
    {"connections_accepted_total", "counter", "Clients that were let in.", write_counter, COUNTER_ACCEPTED},
    {"connections_failed_total", "counter", "Connections that could not be opened, or broke.", write_counter, COUNTER_FAILED},
    {"connections_denied_total", "counter", "Clients and datagrams that were shut out.", write_counter, COUNTER_DENIED},
    {"received_bytes_total", "counter", "Bytes from clients.", write_counter, COUNTER_BYTES_IN},
    {"sent_bytes_total", "counter", "Bytes to clients.", write_counter, COUNTER_BYTES_OUT},
    {"datagrams_dropped_total", "counter", "Datagrams that were lost here.", write_counter, COUNTER_DROPPED},
    {"max_conns_waits_total", "counter", "Times that --max-conns made clients wait.", write_counter, COUNTER_WAITS},
    {"target_up", "gauge", "0 if the latest try of the target failed.", .write = write_target},
    {"connect_duration_seconds", "histogram", "Time to open a target, with lookup and handshakes.", .write = write_connect_times},
    {"tunnel_spare_links", "gauge", "Links that stand ready for a client.", .write = write_spare_links},
    {"certificate_expiry_timestamp_seconds", "gauge", "When the first certificate of a served chain expires.", .write = write_certificate},
};
// clang-format on

static void add_heading(struct text *page, const char *name, const char *type, const char *help)
{
    text_add(page, "# HELP aerelay_%s %s\n# TYPE aerelay_%s %s\n", name, help, name, type);
}

static void add_process_gauge(struct text *page, const char *name, const char *help, double value)
{
    add_heading(page, name, "gauge", help);
    text_add(page, "aerelay_%s %.13g\n", name, value);
}

static void write_family_step(struct metrics *metrics, struct text *page)
{
    const struct family *family = &families[metrics->family];

    if (metrics->row == 0 && metrics->item == 0)
        add_heading(page, family->name, family->type, family->help);
    if (metrics->row < metrics->count &&
        family->write((struct series){page, family, metrics->rows[metrics->row]}, metrics->item++))
        return;
    metrics->item = 0;
    if (++metrics->row >= metrics->count) {
        metrics->row = 0;
        metrics->family++;
    }
}

static void free_row(struct row *row)
{
    rule_release(row->rule);
    free(row);
}

/* The rows go one at a time, since after a reload each may free a whole rule. */
bool metrics_next(struct metrics *metrics, struct text *page)
{
    if (metrics->family < COUNT(families)) {
        write_family_step(metrics, page);
        return true;
    }
    if (metrics->count > 0) {
        free_row(metrics->rows[--metrics->count]);
        return true;
    }
    add_process_gauge(page, "last_reload_success", "0 if the latest reload was refused.",
                      !metrics->reload.has_failed);
    add_process_gauge(page, "last_reload_timestamp_seconds",
                      "When the latest reload, or else the start, was over.",
                      usec_to_seconds(metrics->reload.time));
    return false;
}

/* Rows. */

static bool add_row(struct metrics *metrics, const struct service_stats *stats, struct rule *rule)
{
    char buffer[LABEL_MAX];
    struct text label = text_on(buffer, sizeof buffer);
    struct row **rows = array_make_room(metrics->rows, metrics->count, sizeof(struct row *));

    if (rows == NULL)
        return false;
    metrics->rows = rows;
    add_label_value(&label, stats->name.text);
    struct row *row = calloc(1, sizeof *row + label.length + 1);
    if (row == NULL)
        return false;
    memcpy(row->label, buffer, label.length);
    row->rule = rule != NULL ? rule_retain(rule) : NULL;
    stats_collect(&row->totals, stats);
    row->active = totals_active(&row->totals);
    rows[metrics->count++] = row;
    return true;
}

static bool add_rows(struct metrics *metrics, const struct list *services, bool are_in_service)
{
    LIST_EACH (node, services) {
        struct service *service = service_of(node);

        if (!add_row(metrics, &service->owner.stats, are_in_service ? service->rule : NULL))
            return false;
    }
    return true;
}

/* By name, and of one name the rules in service first. */
static int compare_rows(const void *first, const void *second)
{
    const struct row *a = *(struct row *const *)first;
    const struct row *b = *(struct row *const *)second;
    const int order = strcmp(a->label, b->label);

    return order != 0 ? order : (a->rule == NULL) - (b->rule == NULL);
}

/* The counts of a removed rule will vanish with its last client, and must not make the counters of
 * a rule with its name go back. */
static void merge(struct row *row, const struct row *namesake)
{
    row->active += namesake->active;
    for (enum counter counter = 0; namesake->rule != NULL && counter < COUNTER_COUNT; counter++)
        row->totals.counts[counter] += namesake->totals.counts[counter];
}

static void merge_namesakes(struct metrics *metrics)
{
    struct row **rows = metrics->rows;
    size_t kept = 0;

    if (metrics->count > 0)
        qsort(rows, metrics->count, sizeof(struct row *), compare_rows);
    for (size_t i = 0; i < metrics->count; i++) {
        if (kept > 0 && strcmp(rows[kept - 1]->label, rows[i]->label) == 0) {
            merge(rows[kept - 1], rows[i]);
            free_row(rows[i]);
        } else {
            rows[kept++] = rows[i];
        }
    }
    metrics->count = kept;
}

/* Clients of a shared address that asked for no rule's name. */
static bool add_strays(struct metrics *metrics, struct counters strays)
{
    return counters_get(&strays, COUNTER_DENIED) + counters_get(&strays, COUNTER_FAILED) == 0 ||
           add_row(
               metrics,
               &(struct service_stats){.counters = &strays, .worker_count = 1, .name = {"none"}},
               NULL);
}

struct metrics *metrics_read(const struct service_table *table, struct last_reload reload)
{
    struct metrics *metrics = calloc(1, sizeof *metrics);

    if (metrics == NULL || !add_rows(metrics, &table->active, true) ||
        !add_rows(metrics, &table->retired, false) || !add_strays(metrics, table->shared.strays)) {
        metrics_free(metrics);
        return NULL;
    }
    metrics->reload = reload;
    merge_namesakes(metrics);
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    if (metrics == NULL)
        return;
    while (metrics->count > 0)
        free_row(metrics->rows[--metrics->count]);
    free(metrics->rows);
    free(metrics);
}
