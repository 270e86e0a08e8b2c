#include "report/log.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/fd.h"
#include "util/terminal.h"

#define ERASE_LINE "\r\033[K"
#define LIMIT_WINDOW (10 * SECOND)

/* How long a reader that is still reading may hold up an exit that is due. */
#define LAST_CHANCE (2 * SECOND)

enum { LIMIT_LINES = 5, PATIENCE_MS = 200, DEFAULT_WIDTH = 80 };

void log_init(struct log *log, const char *program, const atomic_bool *give_up)
{
    *log = (struct log){.program = program, .give_up = give_up, .deadline = FOREVER};
    pthread_mutex_init(&log->lock, NULL);
}

static struct spool *spool_of(struct log *log)
{
    struct stdio_fd out;

    if (log->is_open)
        return &log->spool;
    if (!stdio_fd_open(&out, STDERR_FILENO))
        out = (struct stdio_fd){.original = STDERR_FILENO, .fd = STDERR_FILENO};
    spool_init(&log->spool, out);
    log->is_open = true;
    return &log->spool;
}

/* A raw terminal doesn't return to the left edge at a newline. */
static bool add_with_returns(struct spool *spool, struct bytes rest, size_t limit)
{
    for (const char *end; (end = memchr(rest.data, '\n', rest.size)) != NULL; limit = SIZE_MAX) {
        const size_t size = (size_t)(end - rest.data);

        if (!spool_add(spool, (struct bytes){rest.data, size}, limit) ||
            !spool_add(spool, (struct bytes){"\r\n", 2}, SIZE_MAX))
            return false;
        rest = (struct bytes){end + 1, rest.size - size - 1};
    }
    return rest.size == 0 || spool_add(spool, rest, limit);
}

/* Either all of data is written, in its turn, or none of it. Once lines have had to be queued,
 * others join them within a bound, so that a dump does not crowd them out. */
static bool emit(struct log *log, const char *data, size_t size, bool waits)
{
    const size_t limit = waits ? SIZE_MAX : log->must_deliver ? 2 * SPOOL_HIGH_WATER : 0;
    struct spool *spool = spool_of(log);

    log->must_deliver |= waits;
    /* A log outlasts a disk that was full for a while. */
    if (spool_backlog(spool) == 0)
        spool->error = 0;
    if (terminal_is_raw() && isatty(STDERR_FILENO))
        return add_with_returns(spool, (struct bytes){data, size}, limit);
    return spool_add(spool, (struct bytes){data, size}, limit);
}

static void erase_status(struct log *log, bool waits)
{
    if (log->shows_status)
        log->shows_status = !emit(log, ERASE_LINE, strlen(ERASE_LINE), waits);
}

struct phrase log_timestamp(const struct log *log)
{
    struct phrase phrase;
    struct text text = text_on(phrase.text, sizeof phrase.text);
    const usec now = clock_read(CLOCK_REALTIME);
    struct tm parts;

    if (log->options.timestamps && gmtime_r(&(time_t){now / SECOND}, &parts) != NULL) {
        text.length = strftime(text.data, text.capacity, "%Y-%m-%dT%H:%M:%S", &parts);
        text_add(&text, ".%03dZ ", (int)(now % SECOND / MILLISECOND));
    }
    return phrase;
}

static bool emit_entry(struct log *log, const struct log_subject *subject, struct log_entry entry,
                       const char *message)
{
    char buffer[LOG_LINE_MAX];
    struct text line = text_on(buffer, sizeof buffer - 1);

    if (log->options.json) {
        text_add(&line, "{\"event\":\"%s\",\"time\":%.3f", entry.event,
                 usec_to_seconds(clock_read(CLOCK_REALTIME)));
        if (subject != NULL)
            log_add_subject(&line, subject);
        text_add(&line, "%s", entry.fields != NULL ? entry.fields : "");
        log_add_field(&line, "message", message);
        text_add(&line, "}");
    } else {
        text_add(&line, "%s", log_timestamp(log).text);
        if (entry.flags & LOG_PREFIXED)
            text_add(&line, "%s: ", log->program);
        text_add_printable(&line, message, strlen(message));
    }
    buffer[line.length] = '\n';
    return emit(log, buffer, line.length + 1, entry.flags & LOG_WAITS);
}

static void report_dropped(struct log *log, unsigned flags)
{
    char message[80];
    struct text text = text_on(message, sizeof message);

    if (log->dropped == 0)
        return;
    text_add(&text, "dropped %lu log lines while stderr was full", log->dropped);
    if (emit_entry(log, NULL, (struct log_entry){"log_overflow", flags | LOG_PREFIXED, NULL},
                   message))
        log->dropped = 0;
}

void log_about(struct log *log, const struct log_subject *subject, struct log_entry entry,
               const char *format, ...)
{
    char message[LOG_LINE_MAX / 2];
    struct text text = text_on(message, sizeof message);
    va_list arguments;

    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&log->lock);
    erase_status(log, entry.flags & LOG_WAITS);
    report_dropped(log, entry.flags);
    log->dropped += !emit_entry(log, subject, entry, message);
    pthread_mutex_unlock(&log->lock);
}

void log_blame(struct log *log, const struct log_subject *subject)
{
    struct text rule = text_on(log->blamed_rule.text, sizeof log->blamed_rule.text);

    text_add(&rule, "%s", subject->rule);
    log->blamed = *subject;
    log->blamed.rule = rule.data;
}

void log_flush_limit(struct log *log, struct log_limit *limit)
{
    pthread_mutex_lock(&log->lock);
    const unsigned long suppressed = limit->suppressed;
    limit->suppressed = 0;
    pthread_mutex_unlock(&log->lock);
    if (suppressed > 0)
        log_notice(log, "suppressed", "suppressed %lu more errors", suppressed);
}

static bool limit_admits(struct log *log, struct log_limit *limit)
{
    const usec now = clock_now();

    pthread_mutex_lock(&log->lock);
    if (limit->lines == 0 || now - limit->window_start >= LIMIT_WINDOW) {
        limit->window_start = now;
        limit->lines = 0;
    }
    const bool admitted = limit->lines < LIMIT_LINES;
    limit->lines += admitted;
    limit->suppressed += !admitted;
    pthread_mutex_unlock(&log->lock);
    return admitted;
}

void log_limited_about(struct log *log, struct log_limit *limit, const struct log_subject *subject,
                       const char *format, ...)
{
    char message[LOG_LINE_MAX / 2];
    struct text text = text_on(message, sizeof message);
    va_list arguments;

    if (!limit_admits(log, limit))
        return;
    log_flush_limit(log, limit);
    va_start(arguments, format);
    text_add_list(&text, format, arguments);
    va_end(arguments);
    log_about(log, subject, (struct log_entry){"error", LOG_PREFIXED, NULL}, "%s", message);
}

void log_raw(struct log *log, const struct text *lines)
{
    pthread_mutex_lock(&log->lock);
    erase_status(log, true);
    log->dropped += !emit(log, lines->data, lines->length, true);
    pthread_mutex_unlock(&log->lock);
}

struct spool *log_spool(struct log *log)
{
    pthread_mutex_lock(&log->lock);
    struct spool *spool = spool_of(log);
    pthread_mutex_unlock(&log->lock);
    return spool;
}

bool log_is_terminal(const struct log *log)
{
    return !log->options.json && isatty(STDERR_FILENO);
}

size_t log_terminal_width(void)
{
    struct winsize size = {0};

    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return size.ws_col > 0 ? size.ws_col : DEFAULT_WIDTH;
}

void log_status(struct log *log, const char *status)
{
    char buffer[LOG_LINE_MAX / 2];
    /* A line that wraps could not be erased. */
    const size_t room = size_min(1 + log_terminal_width(), sizeof buffer / 2);
    struct text line = text_on(buffer, room);

    text_add(&line, "\r");
    text_add_printable(&line, status, strlen(status));
    line.capacity = sizeof buffer;
    text_add(&line, "\033[K");
    pthread_mutex_lock(&log->lock);
    if ((log->shows_status || status[0] != '\0') && emit(log, buffer, line.length, false))
        log->shows_status = status[0] != '\0';
    pthread_mutex_unlock(&log->lock);
}

void log_add_field(struct text *fields, const char *name, const char *value)
{
    text_add(fields, ",\"%s\":", name);
    text_add_json(fields, value);
}

void log_add_subject(struct text *fields, const struct log_subject *subject)
{
    if (subject->id != 0)
        text_add(fields, ",\"id\":%" PRIu64, subject->id);
    log_add_field(fields, "rule", subject->rule);
    log_add_field(fields, "peer", log_peer_name(subject).text);
}

bool log_is_patient(const struct log *log)
{
    return !*log->give_up && clock_now() < log->deadline;
}

void log_drain(const struct log *log, struct spool *spool)
{
    usec last_chance = FOREVER;

    while (spool_backlog(spool) > 0 && clock_now() < last_chance) {
        const bool has_advanced = spool_advance(spool, PATIENCE_MS * MILLISECOND);

        if (!log_is_patient(log))
            last_chance = has_advanced ? usec_min(last_chance, clock_now() + LAST_CHANCE) : 0;
    }
}

static void await_io_thread(const struct log *log, const struct stdio_fd *out)
{
    while (fd_poll(out->fd, POLLIN, PATIENCE_MS) == 0 && log->must_deliver && log_is_patient(log))
        continue;
}

void log_close(struct log *log)
{
    if (!log->is_open)
        return;
    struct stdio_fd out = log->spool.out;

    erase_status(log, false);
    report_dropped(log, LOG_PLAIN);
    if (log->must_deliver)
        log_drain(log, &log->spool);
    else
        spool_advance(&log->spool, 0);
    spool_destroy(&log->spool);
    if (out.way == STDIO_FD_THREAD && !stdio_fd_end_output(&out))
        await_io_thread(log, &out);
    stdio_fd_close(&out);
    log->is_open = false;
}
