#include "check/series.h"

#include <inttypes.h>
#include <stdio.h>

static const struct {
    const char *name;
    unsigned percent;
} percentiles[] = {{"min", 0}, {"median", 50}, {"p99", 99}, {"max", 100}};

static void print_line(const struct check_results *results, const char *line)
{
    log_write(results->log, (struct log_entry){"check", LOG_WAITS, NULL}, "%s", line);
}

void series_note(struct series *series, const struct check_results *results,
                 const struct target_result *result)
{
    char line[LOG_LINE_MAX];
    struct text text = text_on(line, sizeof line);

    series->rounds++;
    if (result->passed)
        histogram_add(&series->passes, result->took);
    if (results->log->options.quiet)
        return;
    if (results->log->options.json) {
        check_results_print_json(results, result, series->rounds);
        return;
    }
    text_add(&text, "%s %s seq=%" PRId64 " ms=%.3f", target_result_name(result).text,
             result->passed ? "ok" : "failed", series->rounds, usec_to_ms(result->took));
    figures_add_text(&text, &result->figures);
    if (!result->passed)
        text_add(&text, ": %s", fault_cause(&result->fault));
    print_line(results, line);
}

static int64_t failures(const struct series *series)
{
    return series->rounds - (int64_t)series->passes.count;
}

static double loss_percent(const struct series *series)
{
    return series->rounds > 0 ? 100 * (double)failures(series) / (double)series->rounds : 0;
}

static double percentile_ms(const struct series *series, size_t index)
{
    return usec_to_ms(histogram_percentile(&series->passes, percentiles[index].percent));
}

static void add_json_summary(struct text *text, const struct series *series,
                             const struct target_result *result)
{
    text_add(text, "{\"event\":\"summary\",\"ok\":%s",
             series_has_passed(series) ? "true" : "false");
    target_result_add_names(text, result);
    text_add(text, ",\"checks\":%" PRId64 ",\"failed\":%" PRId64 ",\"loss_percent\":%.4g",
             series->rounds, failures(series), loss_percent(series));
    for (size_t i = 0; i < COUNT(percentiles); i++) {
        if (series->passes.count > 0)
            text_add(text, ",\"%s_ms\":%.3f", percentiles[i].name, percentile_ms(series, i));
        else
            text_add(text, ",\"%s_ms\":null", percentiles[i].name);
    }
    text_add(text, "}");
}

void series_summarize(const struct series *series, const struct check_results *results,
                      const struct target_result *result)
{
    char line[LOG_LINE_MAX];
    struct text text = text_on(line, sizeof line);

    if (results->log->options.json) {
        add_json_summary(&text, series, result);
        puts(line);
        return;
    }
    text_add(&text, "%s: %" PRId64 " checked, %" PRId64 " failed, %.4g%% loss",
             target_result_name(result).text, series->rounds, failures(series),
             loss_percent(series));
    for (size_t i = 0; series->passes.count > 0 && i < COUNT(percentiles); i++)
        text_add(&text, "%s %s %.3f ms", i == 0 ? ";" : ",", percentiles[i].name,
                 percentile_ms(series, i));
    print_line(results, line);
}
