/* Races an event library on its own: PROGRAM timers|pairs COUNT SECONDS. Prints one JSON object. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "library.h"

enum { SHORTEST_MS = 600000, SPREAD_MS = 60000, BATCH = 1000, BYTES_IN_FLIGHT = 100 };

static size_t count;
static int (*pairs)[2];
static long events;

void race_fail(const char *why)
{
    fprintf(stderr, "%s\n", why);
    exit(1);
}

void *race_array(size_t items, size_t size)
{
    void *array = items > 0 ? calloc(items, size) : NULL;

    if (array == NULL)
        race_fail("out of memory");
    return array;
}

/* The same sequence for every library. */
static size_t random_below(size_t limit)
{
    static uint64_t state;

    state = state * UINT64_C(6364136223846793005) + 1;
    return (size_t)((state >> 32) * limit >> 32);
}

static int random_delay(void)
{
    return SHORTEST_MS + (int)random_below(SPREAD_MS);
}

static void restart_batch(void)
{
    for (int i = 0; i < BATCH; i++) {
        const size_t index = random_below(count);

        library_restart_timer(index, random_delay());
    }
    events += BATCH;
    library_poll();
}

static void send_byte(void)
{
    if (send(pairs[random_below(count)][1], "x", 1, 0) != 1)
        race_fail("can't send");
}

/* As a server does with a connection's idle timeout. The byte goes on to another pair. */
void race_on_readable(size_t index)
{
    char byte = 0;

    if (recv(pairs[index][0], &byte, 1, 0) != 1)
        race_fail("an event came with nothing to read");
    library_restart_timer(index, random_delay());
    send_byte();
    events++;
}

static void relay_batch(void)
{
    for (const long goal = events + BATCH; events < goal;)
        library_wait();
}

static void open_pairs(void)
{
    pairs = race_array(count, sizeof *pairs);
    for (size_t i = 0; i < count; i++) {
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pairs[i]) != 0)
            race_fail("can't make so many socket pairs");
        library_watch(i, pairs[i][0]);
    }
    for (int i = 0; i < BYTES_IN_FLIGHT; i++)
        send_byte();
}

static double seconds_on(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void measure(void (*batch)(void), double seconds)
{
    /* Not timed: some libraries register their watchers in the first turn. */
    while (events < 2 * (long)count)
        batch();
    const double started = seconds_on(CLOCK_MONOTONIC);
    const double cpu_before = seconds_on(CLOCK_PROCESS_CPUTIME_ID);

    events = 0;
    do
        batch();
    while (seconds_on(CLOCK_MONOTONIC) < started + seconds);
    printf("{\"rate\": %.0f, \"per_cpu\": %.0f}\n",
           (double)events / (seconds_on(CLOCK_MONOTONIC) - started),
           (double)events / (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - cpu_before));
}

int main(int argc, char *argv[])
{
    count = argc == 4 ? strtoul(argv[2], NULL, 10) : 0;
    if (count == 0 || (strcmp(argv[1], "timers") != 0 && strcmp(argv[1], "pairs") != 0))
        race_fail("usage: timers|pairs COUNT SECONDS");
    library_open(count);
    for (size_t i = 0; i < count; i++)
        library_start_timer(i, random_delay());
    if (strcmp(argv[1], "pairs") == 0)
        open_pairs();
    measure(pairs != NULL ? relay_batch : restart_batch, strtod(argv[3], NULL));
    return 0;
}
