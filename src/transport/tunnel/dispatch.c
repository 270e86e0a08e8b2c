#include "transport/tunnel/dispatch.h"

#include <stdlib.h>

#define GRACE (250 * MILLISECOND)

/* One client's wish for a link. The client's thread and the main one each hold a reference. */
struct link_request {
    atomic_uint references;
    struct dispatcher *dispatcher;
    struct proxy_header client;
    struct mailbox *mailbox; /* of the client's thread */
    struct task ask, withdraw, answer;
    /* The client's thread's. */
    struct loop *loop;
    struct opener *opener; /* NULL once it is cancelled */
    /* The main thread's, until the answer. */
    struct list node;
    struct timer patience;
    usec offered_at;
    unsigned offers; /* links that may yet confirm */
    bool is_waiting;
    bool is_answered;
    struct link *link; /* the answer: NULL if the tunnel has closed */
};

static struct dispatcher *dispatcher_of(struct link_set *set)
{
    return CONTAINER_OF(set, struct dispatcher, links);
}

static struct link_request *request_at(struct list *node)
{
    return CONTAINER_OF(node, struct link_request, node);
}

static void release(struct link_request *request, unsigned references)
{
    if (atomic_fetch_sub(&request->references, references) > references)
        return;
    link_set_release(&request->dispatcher->links);
    mailbox_release(request->mailbox);
    free(request);
}

/* Offers. */

static void dequeue(struct link_request *request)
{
    request->dispatcher->waiting_count -= request->is_waiting;
    request->is_waiting = false;
    list_remove(&request->node);
    timer_stop(&request->patience);
}

static struct link *newest_spare(const struct dispatcher *dispatcher)
{
    struct link *newest = link_at(dispatcher->links.spares.next);

    LIST_EACH (node, &dispatcher->links.spares) {
        if (link_at(node)->heard_at >= newest->heard_at)
            newest = link_at(node);
    }
    return newest;
}

/* Taking the spares in turn shares the clients among the agents. */
static struct link *choose_spare(const struct dispatcher *dispatcher, bool is_retry)
{
    LIST_EACH (node, &dispatcher->links.spares) {
        if (!is_retry && link_at(node)->heard_at >= dispatcher->suspect_before)
            return link_at(node);
    }
    return newest_spare(dispatcher);
}

static void offer(struct link_request *request)
{
    struct dispatcher *dispatcher = request->dispatcher;
    struct link *link = choose_spare(dispatcher, request->offered_at != 0);

    dequeue(request);
    list_append(&dispatcher->offered, &request->node);
    request->offers++;
    request->offered_at = clock_now();
    timer_start_deadline(&request->patience, LINK_PATIENCE);
    link->request = request;
    link_set_state(link, LINK_OFFERED);
    link_send(link, &(struct link_frame){.type = FRAME_OPEN,
                                         .waiting = dispatcher->waiting_count,
                                         .client = request->client});
}

static void dispatch(struct link_set *set)
{
    const struct list *waiting = &dispatcher_of(set)->waiting;

    while (!list_is_empty(waiting) && !list_is_empty(&set->spares))
        offer(request_at(waiting->next));
}

/* A client that has had an offer goes to the front. */
static void enqueue(struct link_request *request)
{
    struct dispatcher *dispatcher = request->dispatcher;

    dequeue(request);
    list_append(request->offered_at != 0 ? dispatcher->waiting.next : &dispatcher->waiting,
                &request->node);
    request->is_waiting = true;
    dispatcher->waiting_count++;
    dispatch(&dispatcher->links);
}

/* The earlier offers stand, since the path may only be slow. */
static void on_impatience(struct timer *timer)
{
    struct link_request *request = CONTAINER_OF(timer, struct link_request, patience);
    struct dispatcher *dispatcher = request->dispatcher;

    dispatcher->suspect_before = usec_max(dispatcher->suspect_before, request->offered_at);
    enqueue(request);
}

static void settle(struct link_request *request)
{
    dequeue(request);
    request->is_answered = true;
    if (request->offers == 0)
        return;
    LIST_EACH (node, &request->dispatcher->links.others) {
        if (link_at(node)->request == request)
            link_close(link_at(node), true);
    }
}

/* A failure may be known inside the opener's start, and is never told at once. */
static void send_answer(struct link_request *request, struct link *link)
{
    settle(request);
    request->link = link;
    if (link != NULL && request->mailbox == link->set->mailbox) {
        request->answer.run(&request->answer);
    } else if (!mailbox_post(request->mailbox, &request->answer)) {
        if (link != NULL)
            link_close(link, true);
        release(request, 1);
    }
}

/* The links' hooks. */

static struct link_request *end_offer(struct link *link)
{
    struct link_request *request = link->request;

    link->request = NULL;
    request->offers--;
    return request;
}

/* A PING that has crossed an OPEN needs no other answer. */
static enum frame_verdict on_frame(struct link *link, const struct link_frame *frame)
{
    if (frame->type == FRAME_PING) {
        if (link->state == LINK_SPARE)
            link_send(link, &(struct link_frame){.type = FRAME_PONG});
        return FRAME_TAKEN;
    }
    if (frame->type != FRAME_CONFIRM || link->state != LINK_OFFERED)
        return FRAME_UNEXPECTED;
    link_set_state(link, LINK_LENT);
    send_answer(end_offer(link), link);
    return FRAME_TOOK_LINK;
}

static void on_lost(struct link *link)
{
    if (link->request != NULL)
        enqueue(end_offer(link));
}

static void on_tick(struct link_set *set)
{
    if (set->link_count > 0 || !dispatcher_of(set)->has_agent)
        return;
    dispatcher_of(set)->has_agent = false;
    link_set_tell(set, "no agent is connected any more");
}

static void destroy(struct link_set *set)
{
    free(dispatcher_of(set));
}

/* From the client's thread, and back. */

static void on_ask(struct task *task)
{
    struct link_request *request = CONTAINER_OF(task, struct link_request, ask);
    struct link_set *set = &request->dispatcher->links;

    timer_init(&request->patience, &set->loop->timers, on_impatience);
    if (set->is_closed)
        send_answer(request, NULL);
    else
        enqueue(request);
}

static void on_withdraw(struct task *task)
{
    struct link_request *request = CONTAINER_OF(task, struct link_request, withdraw);
    const bool was_answered = request->is_answered;

    if (!was_answered)
        settle(request);
    release(request, was_answered ? 1 : 2);
}

static void on_answer(struct task *task)
{
    struct link_request *request = CONTAINER_OF(task, struct link_request, answer);
    struct opener *opener = request->opener;
    struct link *link = request->link;

    if (link != NULL)
        link_move(link, request->loop);
    release(request, opener != NULL ? 2 : 1);
    if (opener == NULL) {
        if (link != NULL)
            link_close(link, true);
        return;
    }
    struct stream *stream = link != NULL ? link_lend(link, true) : NULL;
    if (stream != NULL) {
        opener_connected(opener, stream, NULL);
        return;
    }
    fault_record(&opener->handshake.fault, STATUS_REFUSED, 0, "%s",
                 link != NULL ? "out of memory" : "the tunnel has been closed");
    opener_failed(opener);
}

/* A header names both addresses or neither. */
static struct proxy_header whole_header(struct proxy_header client)
{
    const int family = client.source.any.sa_family;

    if (ip_is_set(&client.source) && client.destination.any.sa_family != family)
        client.destination = ip_make(family, &in6addr_any, 0);
    return client;
}

void dispatcher_open(struct opener *opener)
{
    struct link_set *set = tunnel_settings(opener->handshake.endpoint)->links;
    struct loop *loop = opener->handshake.loop;
    struct link_request *request = malloc(sizeof *request);

    /* Without a request, it fails at its deadline. */
    opener->pending = request;
    memset(&opener->dial.peer, 0, sizeof opener->dial.peer);
    if (request == NULL)
        return;
    *request = (struct link_request){.references = 2,
                                     .dispatcher = dispatcher_of(link_set_retain(set)),
                                     .client = whole_header(opener->handshake.client),
                                     .mailbox = mailbox_retain(loop->mailbox),
                                     .loop = loop,
                                     .opener = opener};
    list_init(&request->node);
    task_init(&request->ask, on_ask);
    task_init(&request->withdraw, on_withdraw);
    task_init(&request->answer, on_answer);
    link_set_post(set, loop, &request->ask);
}

void dispatcher_cancel(struct opener *opener)
{
    struct link_request *request = opener->pending;

    if (request == NULL)
        return;
    request->opener = NULL;
    link_set_post(&request->dispatcher->links, request->loop, &request->withdraw);
}

/* The dispatcher. */

static void on_grace_over(struct timer *timer)
{
    dispatcher_close(CONTAINER_OF(timer, struct dispatcher, grace));
}

struct dispatcher *dispatcher_new(struct loop *loop, struct link_context *context,
                                  const struct address *address)
{
    static const struct link_hooks hooks = {on_frame, dispatch, on_lost, on_tick, destroy};
    struct dispatcher *dispatcher = calloc(1, sizeof *dispatcher);

    if (dispatcher == NULL)
        return NULL;
    link_set_init(&dispatcher->links, &hooks, loop, context, address);
    list_init(&dispatcher->waiting);
    list_init(&dispatcher->offered);
    list_init(&dispatcher->node);
    timer_init(&dispatcher->grace, &loop->timers, on_grace_over);
    return dispatcher;
}

void dispatcher_add_link(struct dispatcher *dispatcher, struct stream *tls, const union ip *agent)
{
    char buffer[64 + sizeof(struct ip_name)];
    struct text news = text_on(buffer, sizeof buffer);

    if (!link_set_add(&dispatcher->links, tls) || dispatcher->has_agent)
        return;
    dispatcher->has_agent = true;
    text_add(&news, "an agent has connected from %s", ip_host(agent).text);
    link_set_tell(&dispatcher->links, buffer);
}

void dispatcher_retire(struct dispatcher *dispatcher)
{
    timer_start_deadline(&dispatcher->grace, GRACE);
}

void dispatcher_close(struct dispatcher *dispatcher)
{
    LIST_EACH (node, &dispatcher->waiting)
        send_answer(request_at(node), NULL);
    LIST_EACH (node, &dispatcher->offered)
        send_answer(request_at(node), NULL);
    timer_stop(&dispatcher->grace);
    list_remove(&dispatcher->node);
    link_set_close(&dispatcher->links);
    link_set_release(&dispatcher->links);
}
