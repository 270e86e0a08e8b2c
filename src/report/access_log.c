#include "report/access_log.h"

#include <inttypes.h>

void access_log_closed(struct log *log, const struct access_log_entry *entry)
{
    const struct ip_name peer = log_peer_name(&entry->client);
    const usec duration = clock_now() - entry->started;
    char buffer[LOG_LINE_MAX / 2];
    struct text fields = text_on(buffer, sizeof buffer);

    text_add(&fields, ",\"bytes_in\":%" PRIu64 ",\"bytes_out\":%" PRIu64 ",\"ms\":%.3f",
             entry->bytes_in, entry->bytes_out, 1000 * usec_to_seconds(duration));
    log_add_field(&fields, "target", entry->target);
    log_add_field(&fields, "reason", entry->reason);
    log_about(log, &entry->client, (struct log_entry){"closed", LOG_PREFIXED, buffer},
              "%s -> %s: %" PRIu64 " bytes in, %" PRIu64 " bytes out, %s: %s", peer.text,
              entry->target, entry->bytes_in, entry->bytes_out, text_duration(duration).text,
              entry->reason);
}

void access_log_error(struct log *log, struct log_limit *limit, struct log_subject client,
                      const char *cause)
{
    log_limited_about(log, limit, &client, "client %s: %s", log_peer_name(&client).text, cause);
}

void access_log_denied(struct log *log, struct log_limit *limit, struct log_subject client)
{
    if (log->options.verbose)
        access_log_error(log, limit, client, "denied by --allow or --deny");
}
