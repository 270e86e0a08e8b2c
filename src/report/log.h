/* Everything that goes to stderr, as text or as JSON Lines. Any thread may call in. */
#ifndef REPORT_LOG_H
#define REPORT_LOG_H

#include <pthread.h>
#include <stdatomic.h>

#include "report/spool.h"
#include "util/clock.h"
#include "util/fault.h"
#include "util/text.h"

/* A pipe takes this much in one piece, so lines of several processes never mix. */
enum { LOG_LINE_MAX = 4096 };

struct log_options {
    bool verbose;
    bool quiet;
    bool json;
};

struct log {
    struct log_options options;
    const char *program;
    const atomic_bool *give_up;
    usec deadline;        /* once it has passed, nothing waits for a reader that has stalled */
    pthread_mutex_t lock; /* guards the rest, and every log_limit */
    struct spool spool;
    bool is_open;
    bool shows_status;
    bool must_deliver;
    unsigned long dropped;
};

enum log_flag {
    LOG_PLAIN = 0,
    LOG_PREFIXED = 1, /* text starts with the program's name */
    LOG_WAITS = 2,    /* is queued while stderr is full; other lines may be dropped and counted */
};

/* One event. As JSON it is an object with "event", "time", the fields and "message". */
struct log_entry {
    const char *event;
    unsigned flags;
    const char *fields; /* NULL, or JSON members, each with a comma in front */
};

/* Keeps one source of errors from flooding the log. Starts out zeroed. */
struct log_limit {
    usec window_start;
    unsigned lines;
    unsigned long suppressed;
};

/* Once *give_up is true, nothing waits for a reader that has stalled. */
void log_init(struct log *log, const char *program, const atomic_bool *give_up);

/* Delivers what is still on its way; without limit only after a LOG_WAITS line. */
void log_close(struct log *log);

/* The message may hold anything: it is escaped. */
void log_write(struct log *log, struct log_entry entry, const char *format, ...) PRINTF_LIKE(3);

#define log_notice(log, event, ...) \
    log_write(log, (struct log_entry){event, LOG_PREFIXED, NULL}, __VA_ARGS__)

/* An error that the program survives. A few in a row are shown, the rest only counted. */
void log_limited(struct log *log, struct log_limit *limit, const char *format, ...) PRINTF_LIKE(3);

/* Reports what the limit has held back since its last line. */
void log_flush_limit(struct log *log, struct log_limit *limit);

/* Writes finished lines as they are. They are queued while stderr is full. */
void log_raw(struct log *log, const struct text *lines);

/* Keep a source of many queued lines within bounds, as spool_has_room describes. */
uint64_t log_mark(struct log *log);
bool log_has_room(struct log *log, uint64_t mark);

/* Waits until a spool is written out, or until it is time to give up on its reader. */
void log_drain(const struct log *log, struct spool *spool);

/* Whether a person is reading along. */
bool log_is_terminal(const struct log *log);
size_t log_terminal_width(void);

/* Shows a line on the terminal that the next output replaces. "" removes it. */
void log_status(struct log *log, const char *status);

/* Adds ,"name":"value" to JSON members. */
void log_add_field(struct text *fields, const char *name, const char *value);

#endif
