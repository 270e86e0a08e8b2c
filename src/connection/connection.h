/* A rule's left endpoint joined to its right one, from the first handshake to the last close. */
#ifndef CONNECTION_CONNECTION_H
#define CONNECTION_CONNECTION_H

#include "connection/leaving.h"
#include "connection/rule.h"
#include "connection/worker.h"

enum connection_state {
    CONNECTION_OPENING_LEFT,
    CONNECTION_OPENING_RIGHT,
    CONNECTION_BRIDGED, /* the bridge's phase says more */
    CONNECTION_CLOSING, /* the left side is closed, and the right one is finishing */
};

enum connection_outcome {
    CONNECTION_CLOSED,   /* by both sides, or as the policy allows */
    CONNECTION_UNOPENED, /* one of its sides */
    CONNECTION_BROKEN,
    CONNECTION_IDLE,
    CONNECTION_CANCELLED,
};

struct connection_result {
    enum connection_outcome outcome;
    struct fault fault; /* its status is that of a process with only this connection */
    bool blames_right;
    uint64_t bytes_in;
    uint64_t bytes_out;
};

static inline bool connection_has_failed(const struct connection_result *result)
{
    return result->outcome == CONNECTION_UNOPENED || result->outcome == CONNECTION_BROKEN;
}

struct connection;
struct connection_owner;

/* All run on the connection's thread. */
struct connection_hooks {
    void (*on_start)(struct connection *connection);      /* optional */
    void (*on_open)(const struct connection *connection); /* optional */
    /* A target failed and the next is tried; or the right side failed after on_end. */
    void (*on_error)(const struct connection *connection, const struct fault *fault);
    void (*on_end)(const struct connection *connection, const struct connection_result *result);
    /* The last call, once it holds no descriptor and no process any more. */
    void (*on_close)(struct connection_owner *owner, const struct rule *rule);
};

/* Embedded in whatever starts connections. */
struct connection_owner {
    const struct connection_hooks *hooks;
    struct service_stats stats;
    bool needs_main_thread;  /* for its hooks: its connections never move to another */
    bool has_waiting_client; /* for the right side, which serves one at a time */
};

struct connection_closing {
    struct timer timer;
    struct stream *sink;
    enum stream_end end;
    usec since;
};

/* Kept small: it is most of what an idle connection costs. */
struct connection {
    struct list node;
    struct worker *worker;
    struct rule *rule;
    struct connection_owner *owner;
    struct endpoint *target; /* NULL until one is tried */
    uint64_t id;
    usec started;
    union ip peer;
    enum connection_state state : 8;
    bool awaits_delivery; /* as the worker's delivery watch last found */
    union {
        struct connection_opening *opening;
        struct bridge bridge;
        struct connection_closing closing;
    };
    struct leaving leaving[]; /* one if the policy has may_leave */
};

/* On the main thread: has the worker serve a client, whose stream it takes over, or with none dial
 * the left endpoint. The hooks may come before it returns. False, with no hook called and the
 * client reset, when memory is short. */
bool connection_start(struct worker *worker, struct rule *rule, struct connection_owner *owner,
                      struct accepted client);

/* On the worker's thread, between on_start and on_close: cuts it short. It may close later. */
void connection_cancel(struct connection *connection);

/* On the worker's thread, before the process exits: cuts all its connections short, and runs its
 * loop until they have closed. */
void connection_end_all(struct worker *worker);

/* For messages: the left side. */
struct address_name connection_peer_name(const struct connection *connection);

static inline struct log *connection_log(const struct connection *connection)
{
    return connection->worker->loop.log;
}

static inline struct log_subject connection_subject(const struct connection *connection)
{
    return (struct log_subject){connection->id, connection->owner->stats.name.text,
                                connection->peer, connection->rule->left.transport->is_device};
}

/* A line that is about the connection. The message may hold anything. */
#define connection_notice(connection, event, ...)                                                 \
    log_about(connection_log(connection), (struct log_subject[]){connection_subject(connection)}, \
              (struct log_entry){event, LOG_PREFIXED, NULL}, __VA_ARGS__)

static inline struct counters *connection_counters(const struct connection *connection)
{
    return stats_of_worker(&connection->owner->stats, connection->worker->index);
}

#endif
