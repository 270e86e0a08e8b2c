#include "report/tap.h"

#include <inttypes.h>

#include "report/capture.h"
#include "report/hexdump.h"
#include "report/textdump.h"

static enum packet_side sender(const struct tap *tap, enum tap_direction direction)
{
    return direction == TAP_SENT ? tap->our_side : packet_other_side(tap->our_side);
}

static bool uses_log(const struct tap_options *options)
{
    return options->hexdump || options->textdump;
}

void tap_data(struct tap *tap, struct tap_gate *gate, enum tap_direction direction,
              struct bytes bytes)
{
    struct capture *capture = tap->log->capture;

    if (tap->options->hexdump)
        hexdump_write(tap, direction, bytes);
    if (tap->options->textdump)
        textdump_write(tap, direction, bytes);
    if (tap->is_datagram)
        capture_datagram(capture, &tap->link, sender(tap, direction), bytes);
    else
        capture_data(capture, &tap->link, sender(tap, direction), bytes);
    tap->offsets[direction] += bytes.size;
    gate->log_mark = uses_log(tap->options) ? log_spool(tap->log)->added : 0;
    gate->capture_mark = capture != NULL ? capture_spool(capture)->added : 0;
}

void tap_connect(struct tap *tap)
{
    if (!tap->is_datagram)
        capture_connect(tap->log->capture, &tap->link);
}

void tap_half_close(struct tap *tap, enum tap_direction direction)
{
    if (!tap->is_datagram && !tap->is_reset && !tap->has_ended[direction])
        capture_end(tap->log->capture, &tap->link, sender(tap, direction), PACKET_FIN);
    tap->has_ended[direction] = true;
}

void tap_reset(struct tap *tap, enum tap_direction direction)
{
    const bool is_closed = tap->has_ended[TAP_RECEIVED] && tap->has_ended[TAP_SENT];

    if (!tap->is_datagram && !tap->is_reset && !(is_closed && direction == TAP_SENT))
        capture_end(tap->log->capture, &tap->link, sender(tap, direction), PACKET_RST);
    tap->is_reset = true;
}

usec tap_gate_delay(struct tap_gate *gate, struct log *log, const struct tap_options *options)
{
    if ((!uses_log(options) || spool_has_room(log_spool(log), gate->log_mark)) &&
        (log->capture == NULL || spool_has_room(capture_spool(log->capture), gate->capture_mark))) {
        gate->closed_since = 0;
        return 0;
    }
    const usec now = clock_now();
    if (gate->closed_since == 0)
        gate->closed_since = now;
    return usec_clamp((now - gate->closed_since) / 4, MILLISECOND, 250 * MILLISECOND);
}

void tap_write_event(const struct tap *tap, enum tap_direction direction, struct tap_piece piece)
{
    char buffer[LOG_LINE_MAX];
    struct text fields = text_on(buffer, sizeof buffer);

    log_add_field(&fields, "direction", direction == TAP_SENT ? "out" : "in");
    text_add(&fields, ",\"offset\":%" PRIu64, tap->offsets[direction] + piece.at);
    log_add_field(&fields, piece.name, piece.value);
    log_about(tap->log, &tap->subject, (struct log_entry){"data", LOG_WAITS, buffer}, "%zu bytes",
              piece.size);
}
