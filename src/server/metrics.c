#include "server/metrics.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/metric_rows.h"

struct metrics {
    struct metric_rows rows;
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
    const struct metric_row *row;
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

/* All in front of the value. The second label is optional. */
static void add_name(struct series series, const char *suffix, const char *label, const char *value)
{
    text_add(series.page, "aerelay_%s%s{rule=\"%s", series.family->name, suffix, series.row->label);
    if (label != NULL) {
        text_add(series.page, "\",%s=\"", label);
        metric_add_label_value(series.page, value);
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
    const struct endpoint *endpoint = rule_endpoint(rule, index);
    if (endpoint->transport->spare_links != NULL && (index == 0 || !is_repeated(rule, index - 1))) {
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
    if (metrics->row < metrics->rows.count &&
        family->write((struct series){page, family, metrics->rows.items[metrics->row]},
                      metrics->item++))
        return;
    metrics->item = 0;
    if (++metrics->row >= metrics->rows.count) {
        metrics->row = 0;
        metrics->family++;
    }
}

/* The rows go one at a time, since after a reload each may free a whole rule. */
bool metrics_next(struct metrics *metrics, struct text *page)
{
    if (metrics->family < COUNT(families)) {
        write_family_step(metrics, page);
        return true;
    }
    if (metric_rows_drop_last(&metrics->rows))
        return true;
    add_process_gauge(page, "last_reload_success", "0 if the latest reload was refused.",
                      !metrics->reload.has_failed);
    add_process_gauge(page, "last_reload_timestamp_seconds",
                      "When the latest reload, or else the start, was over.",
                      usec_to_seconds(metrics->reload.time));
    return false;
}

struct metrics *metrics_read(const struct service_table *table, struct last_reload reload)
{
    struct metrics *metrics = calloc(1, sizeof *metrics);

    if (metrics == NULL || !metric_rows_read(&metrics->rows, table)) {
        metrics_free(metrics);
        return NULL;
    }
    metrics->reload = reload;
    return metrics;
}

void metrics_free(struct metrics *metrics)
{
    if (metrics != NULL)
        metric_rows_destroy(&metrics->rows);
    free(metrics);
}
