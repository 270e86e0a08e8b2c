#include "connection/service_stats.h"

#include <inttypes.h>
#include <stdlib.h>

struct service_stats *service_stats_new(struct budget *budget, size_t worker_count)
{
    struct service_stats *stats = calloc(1, sizeof *stats + worker_count * sizeof(struct counters));

    if (stats != NULL) {
        stats->budget = budget;
        stats->worker_count = worker_count;
    }
    return stats;
}

void service_stats_admit(struct service_stats *stats, long descriptors)
{
    counters_add(&stats->counters[0], COUNTER_ACCEPTED, 1);
    stats->budget->spare -= descriptors;
    stats->clients++;
}

void service_stats_dismiss(struct service_stats *stats, long descriptors)
{
    struct budget *budget = stats->budget;

    budget->spare += descriptors;
    stats->clients--;
    if (budget->is_awaited)
        mailbox_post(budget->mailbox, &budget->vacancy);
}

void service_stats_collect(const struct service_stats *stats, struct totals *totals)
{
    for (size_t i = 0; i < stats->worker_count; i++)
        stats_collect(totals, &stats->counters[i]);
}

void service_stats_deny(struct service_stats *stats, struct log *log, const union ip *peer)
{
    counters_add(&stats->counters[0], COUNTER_DENIED, 1);
    if (log->options.verbose)
        service_stats_log_error(stats, log, peer, "denied by --allow or --deny");
}

void service_stats_log_error(struct service_stats *stats, struct log *log, const union ip *peer,
                             const char *cause)
{
    log_limited(log, &stats->errors, "client %s: %s", ip_host_and_port(peer).text, cause);
}

void service_stats_log_visit(struct log *log, const struct visit *visit)
{
    const struct ip_name peer = ip_host_and_port(visit->peer);
    const usec duration = clock_now() - visit->started;
    char buffer[LOG_LINE_MAX / 2];
    struct text fields = text_on(buffer, sizeof buffer);

    text_add(&fields, ",\"bytes_in\":%" PRIu64 ",\"bytes_out\":%" PRIu64 ",\"ms\":%.3f",
             visit->bytes_in, visit->bytes_out, 1000 * usec_to_seconds(duration));
    log_add_field(&fields, "peer", peer.text);
    log_add_field(&fields, "target", visit->target);
    log_add_field(&fields, "reason", visit->reason);
    log_write(log, (struct log_entry){"closed", LOG_PREFIXED, buffer},
              "%s -> %s: %" PRIu64 " bytes in, %" PRIu64 " bytes out, %s: %s", peer.text,
              visit->target, visit->bytes_in, visit->bytes_out, text_duration(duration).text,
              visit->reason);
}
