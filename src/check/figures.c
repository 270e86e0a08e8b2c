#include "check/figures.h"

static const char *const phase_names[PHASE_COUNT] = {"lookup_ms", "connect_ms", "tls_ms",
                                                     "reply_ms"};

struct figures figures_none(void)
{
    return (struct figures){.took = {UNSET, UNSET, UNSET, UNSET}};
}

struct figures figures_of_opening(const struct opener *opener)
{
    const struct handshake *handshake = &opener->handshake;
    const bool has_address = opener->dial.resolved != UNSET;
    const usec now = clock_now();
    const usec resolved = has_address ? opener->dial.resolved : now;
    const usec connected = handshake->tls_started != UNSET ? handshake->tls_started : now;
    struct figures figures = figures_none();

    figures.took[PHASE_LOOKUP] = resolved - opener->started;
    if (has_address)
        figures.took[PHASE_CONNECT] = connected - resolved;
    if (handshake->tls_started != UNSET)
        figures.took[PHASE_TLS] = now - connected;
    figures.has_certificate = opener->is_open && handshake->endpoint->tls != NULL &&
                              tls_time_left(handshake->stream, &figures.validity);
    return figures;
}

/* Rounded down, so that it is negative from the moment of expiry. */
static long long days_left(const struct figures *figures)
{
    return figures->validity / DAY - (figures->validity % DAY < 0);
}

void figures_add_text(struct text *text, const struct figures *figures)
{
    for (size_t i = 0; i < PHASE_COUNT; i++) {
        if (figures->took[i] != UNSET)
            text_add(text, " %s=%.3f", phase_names[i], usec_to_ms(figures->took[i]));
    }
    if (figures->has_certificate)
        text_add(text, " days_left=%lld", days_left(figures));
    if (figures->reply[0] != '\0')
        text_add(text, " reply=\"%s\"", figures->reply);
}

void figures_add_json(struct text *text, const struct figures *figures)
{
    for (size_t i = 0; i < PHASE_COUNT; i++) {
        if (figures->took[i] != UNSET)
            text_add(text, ",\"%s\":%.3f", phase_names[i], usec_to_ms(figures->took[i]));
        else
            text_add(text, ",\"%s\":null", phase_names[i]);
    }
    if (figures->has_certificate)
        text_add(text, ",\"days_left\":%lld", days_left(figures));
    else
        text_add(text, ",\"days_left\":null");
    if (figures->reply[0] != '\0')
        log_add_field(text, "reply", figures->reply);
    else
        text_add(text, ",\"reply\":null");
}
