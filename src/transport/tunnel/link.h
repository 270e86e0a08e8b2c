/* A link is one TLS connection between a hub and an agent. Between clients it belongs to its set,
 * on the main thread; while it is lent, to the thread that serves its client. */
#ifndef TRANSPORT_TUNNEL_LINK_H
#define TRANSPORT_TUNNEL_LINK_H

#include "layer/tls/psk.h"
#include "transport/tunnel/link_stream.h"
#include "util/address.h"

/* How long an answer may take before another link is tried. */
#define LINK_PATIENCE SECOND

enum link_state {
    LINK_SPARE,
    LINK_OFFERED,   /* OPEN has passed, and the hub waits for CONFIRM, or the agent for START */
    LINK_LENT,      /* or about to be */
    LINK_RETURNING, /* we have said DONE, and the other end has not */
};

struct link {
    struct list node;
    struct link_set *set;
    struct loop *loop; /* that has it now */
    struct stream *tls;
    struct frame_reader reader;
    struct lender lender;
    struct task homecoming;
    enum link_state state;
    unsigned generation; /* of the key */
    usec heard_at;
    usec pinged_at; /* 0 unless an answer is due */
    bool is_proven; /* a frame has come */
    bool is_broken;
    struct link_request *request; /* on a hub: whom it is offered to; or NULL */
};

enum frame_verdict {
    FRAME_TAKEN,
    FRAME_TOOK_LINK, /* the link has left the set, and may be gone */
    FRAME_UNEXPECTED,
};

/* All run on the main thread, but the last. */
struct link_hooks {
    enum frame_verdict (*on_frame)(struct link *link, const struct link_frame *frame);
    void (*on_spare)(struct link_set *set); /* optional */
    /* The link has left the set for a failure or a new key, and is closed next. */
    void (*on_lost)(struct link *link);
    void (*on_tick)(struct link_set *set); /* each second while it has links, and once after */
    void (*destroy)(struct link_set *set);
};

/* The TLS settings that all hubs, or all agents, share. */
struct link_context {
    atomic_uint references;
    struct tls_context *tls;
};

/* The links of one tunnel. Each of them holds a reference. */
struct link_set {
    const struct link_hooks *hooks;
    atomic_uint references;
    atomic_size_t link_count;
    atomic_size_t spare_count;
    struct link_context *context;
    struct loop *loop;
    struct mailbox *mailbox; /* the loop's; all that another thread may use */
    struct list spares;      /* in the order in which they became spare */
    struct list others;      /* offered or returning */
    size_t returning_count;
    size_t capacity; /* for spare links, and again for returning ones */
    struct timer tick;
    struct tls_psk key;
    unsigned generation;
    bool is_closed;
    struct address_name name;
    struct log_limit errors;
};

struct link_context *link_context_new(bool is_hub, struct fault *fault);
void link_context_release(struct link_context *context);

/* How many descriptors one tunnel's idle links, or one hub's strangers, may hold: this many at
 * most, and fewer under a low limit. */
size_t link_descriptor_share(size_t most);

void link_set_init(struct link_set *set, const struct link_hooks *hooks, struct loop *loop,
                   struct link_context *context, const struct address *address);
struct link_set *link_set_retain(struct link_set *set);
void link_set_release(struct link_set *set);

/* If the key is a new one, no link of the old one gets another client. */
void link_set_use_key(struct link_set *set, const struct tls_psk *key);

/* Closes its links, and those that come back later, without a hook. */
void link_set_close(struct link_set *set);

/* Takes over a stream whose handshake is done, as a spare. False, with the stream closed, if there
 * is no room. */
bool link_set_add(struct link_set *set, struct stream *tls);

/* Logs a change in the tunnel's state, unless --quiet. */
void link_set_tell(const struct link_set *set, const char *news);

/* Runs the task on the set's thread: at once if that is the loop's. */
void link_set_post(struct link_set *set, const struct loop *loop, struct task *task);

/* A failure comes later, as a lost link. */
void link_send(struct link *link, const struct link_frame *frame);

/* LINK_LENT takes it out of the set. */
void link_set_state(struct link *link, enum link_state state);

/* On the thread that has a lent link now. */
void link_move(struct link *link, struct loop *loop);

/* The client's stream on a lent link. NULL, with the link closed, when memory is short. */
struct stream *link_lend(struct link *link, bool is_hub);

/* In any state, without a hook. */
void link_close(struct link *link, bool abort);

static inline struct link *link_at(struct list *node)
{
    return CONTAINER_OF(node, struct link, node);
}

#endif
