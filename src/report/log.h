/* Everything that goes to stderr, as text or as JSON Lines. Any thread may call in. */
#ifndef REPORT_LOG_H
#define REPORT_LOG_H

#include <pthread.h>
#include <stdatomic.h>

#include "report/spool.h"
#include "util/address.h"
#include "util/clock.h"
#include "util/fault.h"
#include "util/ip.h"
#include "util/text.h"

/* A pipe takes this much in one piece, so lines of several processes never mix. */
enum { LOG_LINE_MAX = 4096 };

struct log_options {
    bool verbose;
    bool quiet;
    bool json;
    bool timestamps;
};

/* The connection or flow that an event is about: three more fields of its JSON. */
struct log_subject {
    uint64_t id; /* 0 for a datagram that belongs to no flow */
    const char *rule;
    union ip peer;
    bool is_device; /* the peer, which then has no address */
};

static inline struct ip_name log_peer_name(const struct log_subject *subject)
{
    return subject->is_device ? (struct ip_name){"device"} : ip_host_and_port(&subject->peer);
}

struct log {
    struct log_options options;
    const char *program;
    const atomic_bool *give_up;
    usec deadline;           /* once it has passed, nothing waits for a reader that has stalled */
    struct capture *capture; /* of --pcap, or NULL; set before any worker starts */
    _Atomic uint64_t last_id;
    pthread_mutex_t lock; /* guards the rest, and every log_limit */
    struct spool spool;
    bool is_open;
    bool shows_status;
    bool must_deliver;
    unsigned long dropped;
    struct log_subject blamed; /* its rule is NULL, or in blamed_rule */
    struct address_name blamed_rule;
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

/* For a new connection or flow. They count from 1. */
static inline uint64_t log_new_id(struct log *log)
{
    return atomic_fetch_add_explicit(&log->last_id, 1, memory_order_relaxed) + 1;
}

/* The message may hold anything: it is escaped. The subject may be NULL. */
void log_about(struct log *log, const struct log_subject *subject, struct log_entry entry,
               const char *format, ...) PRINTF_LIKE(4);

#define log_write(log, ...) log_about(log, NULL, __VA_ARGS__)

#define log_notice(log, event, ...) \
    log_write(log, (struct log_entry){event, LOG_PREFIXED, NULL}, __VA_ARGS__)

/* An error that the program survives. A few in a row are shown, the rest only counted. */
void log_limited_about(struct log *log, struct log_limit *limit, const struct log_subject *subject,
                       const char *format, ...) PRINTF_LIKE(4);

#define log_limited(log, limit, ...) log_limited_about(log, limit, NULL, __VA_ARGS__)

/* Remembers the connection that the process is going to fail of, for its last line. */
void log_blame(struct log *log, const struct log_subject *subject);

static inline const struct log_subject *log_blamed(const struct log *log)
{
    return log->blamed.rule != NULL ? &log->blamed : NULL;
}

/* Reports what the limit has held back since its last line. */
void log_flush_limit(struct log *log, struct log_limit *limit);

/* Writes finished lines as they are. They are queued while stderr is full. */
void log_raw(struct log *log, const struct text *lines);

/* What such a line starts with: the time and a space with --timestamps, and otherwise nothing. */
struct phrase log_timestamp(const struct log *log);

/* Its queue, to keep a source of many lines within bounds. */
struct spool *log_spool(struct log *log);

/* False once a signal or the deadline says that it is time to exit. */
bool log_is_patient(const struct log *log);

/* Waits until a spool is written out, or until it is time to give up on its reader. */
void log_drain(const struct log *log, struct spool *spool);

/* Whether a person is reading along. */
bool log_is_terminal(const struct log *log);
size_t log_terminal_width(void);

/* Shows a line on the terminal that the next output replaces. "" removes it. */
void log_status(struct log *log, const char *status);

/* Adds ,"name":"value" to JSON members. */
void log_add_field(struct text *fields, const char *name, const char *value);
void log_add_subject(struct text *fields, const struct log_subject *subject);

#endif
