/* The workers that serve clients: the main thread itself, or threads that it hands them to. */
#ifndef SERVER_CREW_H
#define SERVER_CREW_H

#include "mode/worker.h"

struct crew_member;

struct crew {
    struct worker *main;
    struct crew_member *members;
    size_t count; /* of threads */
    size_t turn;
};

/* One worker needs no thread. Stop the crew even if this fails. */
bool crew_start(struct crew *crew, size_t workers, unsigned pipe_limit, usec busy_poll,
                struct fault *fault);

/* The one with the fewest clients. */
struct worker *crew_pick(struct crew *crew);

/* Ends all sessions, and waits for the threads. */
void crew_stop(struct crew *crew);

#endif
