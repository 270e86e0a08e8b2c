#include "report/progress.h"

#include <inttypes.h>

#include "util/list.h"

enum { BAR_STEP = 12, BAR_MIN = 10, BAR_MAX = 50 };

/* The share of the newest sample in the rate that is shown. */
#define SMOOTHING 0.3

static uint64_t bytes_moved(const struct progress *progress)
{
    return counters_get(progress->counters, COUNTER_BYTES_IN) +
           counters_get(progress->counters, COUNTER_BYTES_OUT);
}

static void add_clock(struct text *text, const char *label, double seconds)
{
    const long whole = seconds < 1e6 ? (long)(seconds + 0.5) : 1000000;

    text_add(text, "  %s %ld:%02ld:%02ld", label, whole / 3600, whole / 60 % 60, whole % 60);
}

/* The bar takes what the figures leave. Its size changes in steps, so that it does not flicker. */
static void add_bar(struct text *text, double share, size_t figures_width)
{
    const size_t taken = (figures_width / BAR_STEP + 1) * BAR_STEP + sizeof "[] 100%  ";
    const size_t columns = log_terminal_width();
    const size_t width = columns >= taken + BAR_MIN ? size_min(columns - taken, BAR_MAX) : 0;

    for (size_t i = 1; i <= width; i++)
        text_add(text, "%s%c%s", i == 1 ? "[" : "", (double)i <= share * (double)width ? '#' : '-',
                 i == width ? "] " : "");
    text_add(text, "%3d%%  ", (int)(share * 100));
}

static void add_figures(struct text *text, const struct progress *progress, bool last)
{
    const uint64_t sent = counters_get(progress->counters, COUNTER_BYTES_OUT);
    const uint64_t received = counters_get(progress->counters, COUNTER_BYTES_IN);

    if (sent > 0 || received == 0)
        text_add(text, "%s sent  ", text_size((double)sent).text);
    if (received > 0)
        text_add(text, "%s received  ", text_size((double)received).text);
    text_add(text, "%s/s", text_size(progress->rate).text);
    if (!last && sent < progress->size && progress->rate >= 1)
        add_clock(text, "ETA", (double)(progress->size - sent) / progress->rate);
    else
        add_clock(text, "in", usec_to_seconds(clock_now() - progress->started));
}

static void show(const struct progress *progress, bool last)
{
    const uint64_t sent = counters_get(progress->counters, COUNTER_BYTES_OUT);
    char buffers[3][256];
    struct text line = text_on(buffers[0], sizeof buffers[0]);
    struct text figures = text_on(buffers[1], sizeof buffers[1]);
    struct text fields = text_on(buffers[2], sizeof buffers[2]);

    add_figures(&figures, progress, last);
    if (progress->size > 0)
        add_bar(&line, sent < progress->size ? (double)sent / (double)progress->size : 1,
                figures.length);
    text_add(&line, "%s", figures.data);
    text_add(&fields, ",\"bytes_in\":%" PRIu64 ",\"bytes_out\":%" PRIu64 ",\"rate\":%.0f",
             counters_get(progress->counters, COUNTER_BYTES_IN), sent, progress->rate);
    if (!last && log_is_terminal(progress->log))
        log_status(progress->log, line.data);
    else
        log_write(progress->log, (struct log_entry){"progress", LOG_PLAIN, fields.data}, "%s",
                  line.data);
}

static void schedule(struct progress *progress)
{
    progress->sampled = clock_now();
    progress->sampled_bytes = bytes_moved(progress);
    timer_start(&progress->timer, log_is_terminal(progress->log) ? 200 * MILLISECOND : SECOND);
}

static void on_tick(struct timer *timer)
{
    struct progress *progress = CONTAINER_OF(timer, struct progress, timer);
    const double newest = (double)(bytes_moved(progress) - progress->sampled_bytes) /
                          usec_to_seconds(clock_now() - progress->sampled);

    progress->rate += (newest - progress->rate) * (progress->sampled_bytes > 0 ? SMOOTHING : 1);
    show(progress, false);
    schedule(progress);
}

void progress_start(struct progress *progress, struct timers *timers, struct log *log,
                    const struct counters *counters, uint64_t size)
{
    *progress =
        (struct progress){.log = log, .counters = counters, .size = size, .started = clock_now()};
    timer_init(&progress->timer, timers, on_tick);
    schedule(progress);
}

void progress_finish(struct progress *progress)
{
    timer_stop(&progress->timer);
    progress->rate = (double)bytes_moved(progress) /
                     usec_to_seconds(usec_max(clock_now() - progress->started, 1));
    show(progress, true);
}
