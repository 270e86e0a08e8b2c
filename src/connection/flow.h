/* One client of a datagram relay, with its own socket or connection to a target. */
#ifndef CONNECTION_FLOW_H
#define CONNECTION_FLOW_H

#include "connection/admission.h"
#include "connection/datagram_tap.h"
#include "connection/flow_table.h"
#include "connection/rule.h"
#include "connection/worker.h"
#include "io/datagram_queue.h"
#include "net/datagram_link.h"

/* What the flows of one listener share. */
struct flow_hub {
    struct list node; /* in its worker */
    struct worker *worker;
    struct service_stats *stats;
    struct admission *admission;
    struct datagram_socket sockets[IP_LIST_MAX];
    struct flow_table table;
    size_t queued_bytes;
    size_t unanswered_bytes; /* of the copies that their links keep */
    struct datagram_tap tap;
};

struct flow_bridge;
struct flow_setup;

struct flow {
    struct flow_entry entry;
    struct flow_hub *hub;
    struct rule *rule;          /* the current one */
    struct rule *first_rule;    /* which opened its way to the target */
    struct endpoint *target;    /* of the current rule */
    struct flow_setup *setup;   /* until its target is open */
    struct flow_bridge *bridge; /* if the target is a stream; otherwise it has the link */
    struct datagram_link upstream;
    struct datagram_queue queue;
    bool awaits_reply;
    int refusal; /* the errno that is about to end it, or 0 */
    uint64_t id;
    usec started;
    uint64_t bytes_in;
    uint64_t bytes_out;
    /* While a batch from the listener is sorted: this flow's part, and the next flow with one. */
    struct datagram *batch;
    struct datagram **batch_tail;
    struct flow *next_in_batch;
};

/* NULL when memory is short. Its first flow_forward opens the target. */
struct flow *flow_open(struct flow_hub *hub, struct rule *rule, const struct datagram_route *route,
                       size_t socket);

/* Sends a list to the target, or keeps it until that is possible. May end the flow. */
void flow_forward(struct flow *flow, struct datagram *list);

/* After a reload: goes on if the rule would still send its client the same way, or else ends. */
void flow_follow(struct flow *flow, struct rule *rule);

/* NULL once it has a socket. */
const struct opener *flow_opener(const struct flow *flow);

void flow_end(struct flow *flow, const char *reason);

/* Ends it, and counts and logs the failure. */
void flow_fail(struct flow *flow, const struct fault *fault);

/* Keeps copies of those that fit its queue, and counts the others as dropped. */
void flow_enqueue(struct flow *flow, const struct datagram *list);

/* Sends a list to its client. */
void flow_reply(struct flow *flow, struct datagram *list);

/* Whether the target has sent something that is yet to be read. */
bool flow_has_input(const struct flow *flow);

/* Watches the sockets of the flows that the tap has held. */
void flow_hub_resume(struct flow_hub *hub);

/* Sends a list, whose routes are set, through one of the listener's sockets. That can't wait for
 * one client, so what it does not take is dropped. Returns the bytes sent. */
size_t flow_hub_reply(struct flow_hub *hub, size_t socket, struct datagram *list);

static inline struct log_subject flow_subject(const struct flow *flow)
{
    return (struct log_subject){
        .id = flow->id, .rule = flow->hub->stats->name.text, .peer = flow->entry.route.peer.ip};
}

static inline void flow_hub_count(const struct flow_hub *hub, enum counter counter, size_t amount)
{
    counters_add(&hub->stats->counters[0], counter, amount);
}

#endif
