/* The process behind a client of an exec rule. It counts against --max-conns until it is gone. */
#include "connection/session_internal.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "transport/child.h"

/* After its client's connection broke. */
#define TERMINATE_AFTER SECOND
#define KILL_AFTER (3 * SECOND)

bool command_start(struct session *session, struct session_streams *streams, struct fault *fault)
{
    const bool has_ip = ip_is_set(&session->peer);
    char address[sizeof "AERELAY_PEER_ADDR=" + sizeof(struct ip_name)];
    char port[sizeof "AERELAY_PEER_PORT=65535"];
    char *const variables[] = {address, port, NULL};
    struct child_streams pipes;

    snprintf(address, sizeof address, "AERELAY_PEER_ADDR=%s",
             has_ip ? ip_host(&session->peer).text : "");
    snprintf(port, sizeof port, "AERELAY_PEER_PORT=%.0u", ip_port(&session->peer));
    const pid_t child = child_start(session->rule->command, variables, &pipes, fault);
    if (child < 0)
        return false;
    session->child = child;
    streams->sink = pipes.input;
    streams->source = pipes.output;
    return true;
}

static bool is_running(const struct session *session)
{
    return session->child > 0 && waitpid(session->child, NULL, WNOHANG) == 0;
}

/* A process has nearly always gone within a moment of closing its pipes, so asking is cheap. */
static void look(struct timer *timer)
{
    struct session *session = CONTAINER_OF(timer, struct session, reaping.timer);
    const usec waited = clock_now() - session->reaping.since;

    if (!is_running(session)) {
        session_free(session);
        return;
    }
    if (session->reaping.is_forced && waited >= TERMINATE_AFTER)
        kill(-session->child, waited >= KILL_AFTER ? SIGKILL : SIGTERM);
    timer_start(timer, usec_clamp(waited / 2, MILLISECOND, SECOND));
}

void command_reap(struct session *session, bool force)
{
    session->stage = SESSION_REAPING;
    session->reaping = (struct reaping){.since = clock_now(), .is_forced = force};
    timer_init(&session->reaping.timer, session->worker->loop.ae, look);
    look(&session->reaping.timer);
}

void command_abandon(struct session *session)
{
    timer_stop(&session->reaping.timer);
    if (is_running(session))
        kill(-session->child, SIGTERM);
    session_free(session);
}
