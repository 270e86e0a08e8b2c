/* The load generator's frame: its options, its event loop and its dialogue with run.py.
 *
 * A workload sets itself up and prints "ready". Each line on stdin then asks for one burst of that
 * many seconds, which is answered by one line of JSON. A burst ends only when everything that was
 * sent has arrived, so the contender is at rest between bursts, when its CPU time is read.
 * Anything lost or unexpected ends the program with one line on stderr. */
#ifndef BENCH_LOAD_H
#define BENCH_LOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct load {
    char **options; /* NAME=VALUE words, ended by NULL */
    int epoll;
    int payload;    /* a pipe with PAYLOAD_SIZE bytes, which tee copies and nothing consumes */
    int staging[2]; /* a pipe for such copies on their way to a socket */
    size_t staged;
    int null;  /* /dev/null */
    bool spin; /* poll without sleeping, so that the contender never pays for waking the load */
    bool announced;
    double seconds; /* the length of this burst */
    double started, cpu_at_start;
    double now;        /* as of the last poll */
    double last_event; /* the end of the last turn that had something to do */
    double idle;       /* time spent in polls that found nothing */
};

/* A descriptor in the loop. `ready` gets `owner` and the events that fired. */
struct watch {
    int fd;
    uint32_t events;
    void (*ready)(void *owner, uint32_t events);
    void *owner;
};

enum { PAYLOAD_SIZE = 1 << 20 };

_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Returns `result`, or fails with errno's text if it is negative. */
long must(long result, const char *what);
/* Zeroed memory; never NULL. */
void *allocate(size_t count, size_t size);

/* NULL if the option was not given. */
const char *option_text(const struct load *load, const char *name);
/* 0 if the option was not given. */
uint64_t option_number(const struct load *load, const char *name);

void load_init(struct load *load, char **options);
/* Sets the events that `watch` waits for; level-triggered. */
void load_watch(struct load *load, struct watch *watch, uint32_t events);
void load_close(struct watch *watch);
/* Polls once and runs the handlers. Returns for how many seconds nothing has happened. */
double load_poll(struct load *load);
/* The same, but fails with "stalled: `waiting_for`" once the contender has been silent too long. */
void load_turn(struct load *load, const char *waiting_for);

/* Waits for the request for a burst. False when there are no more. */
bool load_next_burst(struct load *load);
bool load_time_is_up(const struct load *load);
/* Answers the request. `extra` names one more figure, or is NULL. */
void load_report(const struct load *load, uint64_t work, const char *extra, double extra_value);

#endif
