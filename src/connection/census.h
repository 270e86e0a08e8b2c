/* A list of all open connections and flows. Each worker notes its own at one moment, so the result
 * can be read at leisure while they come and go. All calls are for the main thread. */
#ifndef CONNECTION_CENSUS_H
#define CONNECTION_CENSUS_H

#include "connection/worker.h"

enum waits_for {
    WAITS_FOR_NOTHING,
    WAITS_FOR_ROOM, /* under --max-conns */
    WAITS_FOR_LOOKUP,
    WAITS_FOR_CONNECT,
    WAITS_FOR_HANDSHAKE,
    WAITS_FOR_CLIENT, /* to take what is sent to it */
    WAITS_FOR_TARGET,
    WAITS_FOR_PAUSE, /* of --rate, or of a dump */
};

struct census_entry {
    struct log_subject subject;
    const char *target; /* NULL until one is tried */
    usec age;
    usec idle;
    uint64_t bytes_in;
    uint64_t bytes_out;
    enum waits_for waits_for;
};

struct census;
struct opener;

/* Once all workers have answered it calls `done`, from the loop. NULL when memory is short. */
struct census *census_new(struct worker *main, void (*done)(void *data), void *data);

/* Until the loop's next turn: has another worker take part, or adds a client that none has yet. */
void census_ask(struct census *census, struct worker *worker);
void census_add(struct census *census, const struct census_entry *entry);

/* After `done`: whether memory sufficed, and the entries in the order of their ids. An entry lasts
 * until the next call, which gives NULL after the last. */
bool census_is_whole(const struct census *census);
const struct census_entry *census_next(struct census *census);

/* At any time; `done` does not come afterwards. Takes NULL. */
void census_free(struct census *census);

enum waits_for census_opener_waits_for(const struct opener *opener);

#endif
