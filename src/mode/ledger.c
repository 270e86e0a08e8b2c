#include "mode/ledger.h"

#include <inttypes.h>
#include <stdlib.h>

struct ledger *ledger_new(struct budget *budget, size_t worker_count)
{
    struct ledger *ledger = calloc(1, sizeof *ledger + worker_count * sizeof(struct tally));

    if (ledger != NULL) {
        ledger->budget = budget;
        ledger->tally_count = worker_count;
    }
    return ledger;
}

void ledger_admit(struct ledger *ledger, long descriptors)
{
    tally_add(&ledger->tallies[0], COUNTER_ACCEPTED, 1);
    ledger->budget->spare -= descriptors;
    ledger->clients++;
}

void ledger_dismiss(struct ledger *ledger, long descriptors)
{
    struct budget *budget = ledger->budget;

    budget->spare += descriptors;
    ledger->clients--;
    if (budget->is_awaited)
        mailbox_post(budget->mailbox, &budget->vacancy);
}

void ledger_collect(const struct ledger *ledger, struct totals *totals)
{
    for (size_t i = 0; i < ledger->tally_count; i++)
        stats_collect(totals, &ledger->tallies[i]);
}

void ledger_deny(struct ledger *ledger, struct log *log, const union ip *peer)
{
    tally_add(&ledger->tallies[0], COUNTER_DENIED, 1);
    if (log->options.verbose)
        ledger_log_error(ledger, log, peer, "denied by --allow or --deny");
}

void ledger_log_error(struct ledger *ledger, struct log *log, const union ip *peer,
                      const char *cause)
{
    log_limited(log, &ledger->errors, "client %s: %s", ip_host_and_port(peer).text, cause);
}

void ledger_log_visit(struct log *log, const struct visit *visit)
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
