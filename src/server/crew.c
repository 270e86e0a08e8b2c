#include "server/crew.h"

#include <errno.h>
#include <stdlib.h>

#include "mode/session.h"
#include "util/thread.h"

struct crew_member {
    struct worker worker;
    pthread_t thread;
    struct task stop;
    usec busy_poll;
    bool is_done;
};

static void *work(void *data)
{
    struct crew_member *member = data;

    if (!loop_run(&member->worker.loop, &member->is_done, member->busy_poll))
        log_notice(member->worker.loop.log, "error", "a worker's event loop failed: %s",
                   strerror(errno));
    return NULL;
}

static void stop(struct task *task)
{
    struct crew_member *member = OWNER(task, struct crew_member, stop);

    session_end_all(&member->worker);
    member->is_done = true;
}

static bool start_member(struct crew *crew, unsigned pipe_limit, usec busy_poll,
                         struct fault *fault)
{
    struct crew_member *member = &crew->members[crew->count];

    member->busy_poll = busy_poll;
    task_init(&member->stop, stop);
    if (worker_init(&member->worker, crew->count + 1, crew->main->loop.log, pipe_limit, fault)) {
        if (thread_start(&member->thread, work, member))
            return true;
        fault_record(fault, STATUS_REFUSED, errno, "can't start a worker");
    }
    worker_destroy(&member->worker);
    return false;
}

bool crew_start(struct crew *crew, size_t workers, unsigned pipe_limit, usec busy_poll,
                struct fault *fault)
{
    if (workers == 1)
        return true;
    crew->members = calloc(workers, sizeof *crew->members);
    if (crew->members == NULL)
        return FAIL_MEMORY(fault);
    for (; crew->count < workers; crew->count++) {
        if (!start_member(crew, pipe_limit, busy_poll, fault))
            return false;
    }
    return true;
}

struct worker *crew_pick(struct crew *crew)
{
    struct worker *best = crew->main;

    crew->turn++;
    for (size_t i = 0; i < crew->count; i++) {
        struct worker *worker = &crew->members[(crew->turn + i) % crew->count].worker;

        if (i == 0 || worker->load < best->load)
            best = worker;
    }
    return best;
}

void crew_stop(struct crew *crew)
{
    session_end_all(crew->main);
    for (size_t i = 0; i < crew->count; i++)
        mailbox_post(crew->members[i].worker.loop.mailbox, &crew->members[i].stop);
    for (size_t i = 0; i < crew->count; i++) {
        pthread_join(crew->members[i].thread, NULL);
        worker_destroy(&crew->members[i].worker);
    }
    free(crew->members);
    *crew = (struct crew){.main = crew->main};
}
