/* What the stages of a session share: greeting.c opens both sides, session.c bridges them, and
 * command.c outlasts the bridge until an exec rule's process is gone. */
#ifndef CONNECTION_SESSION_INTERNAL_H
#define CONNECTION_SESSION_INTERNAL_H

#include "connection/session.h"
#include "io/bridge.h"

enum session_stage { SESSION_GREETING, SESSION_BRIDGED, SESSION_REAPING };

struct greeting;

struct reaping {
    struct timer timer;
    usec since;
    bool is_forced;
};

/* Kept small: it is most of what an idle connection costs. */
struct session {
    struct list node;
    struct worker *worker;
    struct rule *rule;
    struct service_stats *stats;
    usec started;
    union ip peer;
    enum session_stage stage;
    pid_t child;                 /* or 0 */
    const struct target *target; /* or NULL */
    union {
        struct greeting *greeting;
        struct bridge bridge;
        struct reaping reaping;
    };
};

/* The streams are closed by whoever holds them. */
struct session_streams {
    struct stream *client;
    struct stream *sink;   /* takes what the client sends */
    struct stream *source; /* the same as sink, but for a command; NULL for echo */
};

/* session.c */
void session_bridge(struct session *session, struct session_streams streams);
void session_fail(struct session *session, const char *cause);
void session_free(struct session *session);

/* greeting.c. Posting fails, and resets the client, when memory is short. */
bool greeting_post(struct session *session, const struct newcomer *newcomer);
void greeting_cancel(struct greeting *greeting);

/* command.c. Reaping frees the session; with `force` it ends a command that lingers. */
bool command_start(struct session *session, struct session_streams *streams, struct fault *fault);
void command_reap(struct session *session, bool force);
void command_abandon(struct session *session);

#endif
