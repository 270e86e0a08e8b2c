#include "load.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

enum { EVENTS_PER_TURN = 256, SLEEP_MS = 100, STALL_SECONDS = 2 };

void fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(1);
}

long must(long result, const char *what)
{
    if (result < 0)
        fail("%s: %s", what, strerror(errno));
    return result;
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory)
        fail("out of memory");
    return memory;
}

const char *option_text(const struct load *load, const char *name)
{
    size_t length = strlen(name);
    for (char **word = load->options; *word; word++)
        if (strncmp(*word, name, length) == 0 && (*word)[length] == '=')
            return *word + length + 1;
    return NULL;
}

uint64_t option_number(const struct load *load, const char *name)
{
    const char *text = option_text(load, name);
    return text ? strtoull(text, NULL, 10) : 0;
}

static double read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void make_big_pipe(int ends[2])
{
    must(pipe(ends), "pipe");
    must(fcntl(ends[1], F_SETPIPE_SZ, PAYLOAD_SIZE), "F_SETPIPE_SZ");
}

static int make_payload(void)
{
    int ends[2];
    make_big_pipe(ends);
    void *bytes = allocate(1, PAYLOAD_SIZE);
    must(write(ends[1], bytes, PAYLOAD_SIZE), "write");
    free(bytes);
    close(ends[1]);
    return ends[0];
}

void load_init(struct load *load, char **options)
{
    *load = (struct load){.options = options};
    load->spin = !option_number(load, "sleep");
    load->epoll = must(epoll_create1(0), "epoll_create1");
    load->null = must(open("/dev/null", O_WRONLY), "/dev/null");
    load->payload = make_payload();
    make_big_pipe(load->staging);
}

void load_watch(struct load *load, struct watch *watch, uint32_t events)
{
    if (events == watch->events)
        return;
    int operation = !watch->events ? EPOLL_CTL_ADD : events ? EPOLL_CTL_MOD : EPOLL_CTL_DEL;
    struct epoll_event event = {.events = events, .data.ptr = watch};
    must(epoll_ctl(load->epoll, operation, watch->fd, &event), "epoll_ctl");
    watch->events = events;
}

void load_close(struct watch *watch)
{
    close(watch->fd);
    watch->fd = -1;
    watch->events = 0;
}

double load_poll(struct load *load)
{
    struct epoll_event fired[EVENTS_PER_TURN];
    double before = load->now;
    int count = epoll_wait(load->epoll, fired, EVENTS_PER_TURN, load->spin ? 0 : SLEEP_MS);
    load->now = read_clock(CLOCK_MONOTONIC);
    if (count <= 0) {
        load->idle += load->now - before;
        return load->now - load->last_event;
    }
    for (int i = 0; i < count; i++) {
        struct watch *watch = fired[i].data.ptr;
        if (watch->events)
            watch->ready(watch->owner, fired[i].events);
    }
    load->last_event = load->now = read_clock(CLOCK_MONOTONIC);
    return 0;
}

void load_turn(struct load *load, const char *waiting_for)
{
    if (load_poll(load) > STALL_SECONDS)
        fail("stalled: %s", waiting_for);
}

bool load_next_burst(struct load *load)
{
    if (!load->announced)
        puts("ready");
    load->announced = true;
    fflush(stdout);

    char line[64];
    if (!fgets(line, sizeof line, stdin))
        return false;
    load->seconds = strtod(line, NULL);
    load->idle = 0;
    load->cpu_at_start = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    load->started = load->now = load->last_event = read_clock(CLOCK_MONOTONIC);
    return true;
}

bool load_time_is_up(const struct load *load)
{
    return load->now >= load->started + load->seconds;
}

void load_report(const struct load *load, uint64_t work, const char *extra, double extra_value)
{
    double elapsed = load->now - load->started;
    double busy = load->spin ? elapsed - load->idle
                             : read_clock(CLOCK_PROCESS_CPUTIME_ID) - load->cpu_at_start;
    printf("{\"work\": %llu, \"seconds\": %.9f, \"load_seconds\": %.9f", (unsigned long long)work,
           load->last_event - load->started, busy);
    if (extra)
        printf(", \"%s\": %.9g", extra, extra_value);
    puts("}");
}
