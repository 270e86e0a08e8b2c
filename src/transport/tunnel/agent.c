#include "transport/tunnel/agent.h"

#include <stdlib.h>
#include <unistd.h>

#include "util/fd.h"

#define DIAL_TIMEOUT (10 * SECOND)
#define BACKOFF_MIN (50 * MILLISECOND)
#define BACKOFF_MAX SECOND
#define HEARTBEAT (4 * SECOND)

enum { SPARES = 4, DIALS_MAX = 16, TICKS_PER_TRIM = 5 };

struct agent_dial {
    struct link_opener link;
    struct agent *agent;
    usec started;
};

static struct agent *agent_of(struct link_set *set)
{
    return CONTAINER_OF(set, struct agent, links);
}

static struct agent_dial *dial_at(struct list *node)
{
    return CONTAINER_OF(node, struct agent_dial, link.node);
}

static bool is_overdue(const struct link *link, usec now)
{
    return link->pinged_at != 0 && now - link->pinged_at >= LINK_PATIENCE / 2;
}

/* Counts up to `enough`. */
static size_t count_sound_spares(const struct agent *agent, size_t enough)
{
    const usec now = clock_now();
    size_t count = 0;

    LIST_EACH (node, &agent->links.spares) {
        count += !is_overdue(link_at(node), now);
        if (count == enough)
            break;
    }
    return count;
}

/* Dialling. */

static void replenish(struct agent *agent);

static void back_off(struct agent *agent)
{
    agent->is_reachable = false;
    agent->backoff = usec_clamp(2 * agent->backoff, BACKOFF_MIN, BACKOFF_MAX);
    agent->retry_at = clock_now() + agent->backoff;
}

/* An outage takes one line for each cause. */
static void complain(struct agent *agent, const struct fault *fault)
{
    if (count_sound_spares(agent, 1) > 0 || strcmp(agent->complaint.text, fault->text) == 0)
        return;
    agent->complaint = *fault;
    agent->is_announced = false;
    log_limited(agent->links.loop->log, &agent->links.errors, "%s: %s%s; trying again",
                agent->links.name.text, fault->text,
                fault->status == STATUS_TLS && fault->error == TLS_PSK_MISMATCH
                    ? ", or no tunnel of that name"
                    : "");
}

static void forget(struct agent_dial *dial)
{
    opener_cancel(&dial->link.opener);
    list_remove(&dial->link.node);
    free(dial);
}

static void on_dialled(struct opener *opener)
{
    struct agent_dial *dial = CONTAINER_OF(opener, struct agent_dial, link.opener);
    struct agent *agent = dial->agent;
    struct stream *stream = opener->is_open ? opener->handshake.stream : NULL;

    if (stream == NULL)
        complain(agent, &opener->handshake.fault);
    /* One that has hung for long says nothing about the present. */
    if (stream == NULL && clock_now() - dial->started < LINK_PATIENCE)
        back_off(agent);
    forget(dial);
    if (stream != NULL) {
        if (!agent->is_announced &&
            (agent->hub.is_shared || agent->links.loop->log->options.verbose))
            link_set_tell(&agent->links, "connected to the hub");
        fault_clear(&agent->complaint);
        agent->is_announced = agent->is_reachable = true;
        if (!link_set_add(&agent->links, stream))
            back_off(agent);
    }
    replenish(agent);
}

static const struct tls_psk *find_key(struct tls_keyring *keyring, struct bytes identity)
{
    return &CONTAINER_OF(keyring, struct agent_dial, link.keyring)->agent->links.key;
}

static void dial_hub(struct agent *agent)
{
    struct agent_dial *dial = calloc(1, sizeof *dial);
    union ip ip;

    if (dial == NULL)
        return;
    dial->agent = agent;
    dial->started = clock_now();
    dial->link.keyring = (struct tls_keyring){
        find_key, agent->identity, ip_parse(&ip, agent->address.host) ? NULL : agent->address.host};
    list_append(&agent->dials, &dial->link.node);
    opener_init(&dial->link.opener, agent->resolver, NULL);
    opener_start(&dial->link.opener, &agent->hub, NULL, DIAL_TIMEOUT, on_dialled);
}

/* The kernel waits ever longer between SYNs, so a dial that hangs is not counted on, though it goes
 * on. Returns how many are counted on, and brings forward the time to look again. */
static size_t count_dials(const struct agent *agent, usec now, usec *look_at, size_t *hanging)
{
    size_t count = 0;

    LIST_EACH (node, &agent->dials) {
        const usec given_up_at = dial_at(node)->started + LINK_PATIENCE;

        if (given_up_at > now)
            *look_at = usec_min(*look_at, given_up_at);
        *(given_up_at > now ? &count : hanging) += 1;
    }
    return count;
}

/* While the hub is out of reach, one dial at a time looks for it. Clients that the listener has no
 * room for count as spares, so that further ones wait at the hub, or go to another agent. */
static void replenish(struct agent *agent)
{
    const usec now = clock_now();
    const size_t wanted = size_min(SPARES + agent->demand, agent->links.capacity);
    const size_t held = count_sound_spares(agent, wanted) + agent->backlog_count;
    usec look_at = now < agent->retry_at ? agent->retry_at : now + LINK_PATIENCE;
    size_t hanging = 0;

    if (!agent->is_in_service || agent->bell < 0 || held >= wanted)
        return;
    size_t dials = count_dials(agent, now, &look_at, &hanging);
    const size_t most = agent->is_reachable && hanging < DIALS_MAX ? DIALS_MAX : 1;
    for (; now >= agent->retry_at && dials < size_min(most, wanted - held); dials++)
        dial_hub(agent);
    timer_start(&agent->retry, look_at - now);
}

static void on_retry(struct timer *timer)
{
    struct agent *agent = CONTAINER_OF(timer, struct agent, retry);

    agent->is_reachable &= list_is_empty(&agent->dials);
    replenish(agent);
}

/* Heartbeats. */

static void ping(struct link *link)
{
    if (link->pinged_at != 0)
        return;
    link->pinged_at = clock_now();
    link_send(link, &(struct link_frame){.type = FRAME_PING});
}

static void ping_all(struct link_set *set)
{
    LIST_EACH (node, &set->spares)
        ping(link_at(node));
}

/* One PING a second finds a hub that has restarted, or a NAT that has forgotten. What has struck
 * one link has most likely struck all. */
static void beat(struct link_set *set)
{
    const usec now = clock_now();
    struct link *quietest = NULL;
    bool has_doubt = false;

    LIST_EACH (node, &set->spares) {
        struct link *link = link_at(node);

        has_doubt |= is_overdue(link, now);
        if (quietest == NULL || link->heard_at < quietest->heard_at)
            quietest = link;
        if (now - link->heard_at >= HEARTBEAT)
            ping(link);
    }
    if (has_doubt)
        ping_all(set);
    else if (quietest != NULL)
        ping(quietest);
}

/* Closes as many spares as have not been needed for a while. */
static void trim(struct agent *agent)
{
    const size_t unneeded = size_min(agent->fewest_spares, count_sound_spares(agent, SIZE_MAX));

    for (size_t count = unneeded; count > SPARES; count--)
        link_close(link_at(agent->links.spares.next), true);
    agent->fewest_spares = agent->links.spare_count;
}

static void on_tick(struct link_set *set)
{
    struct agent *agent = agent_of(set);

    /* A hub with waiting clients would have taken every spare. */
    if (count_sound_spares(agent, 1) > 0)
        agent->demand = 0;
    if (++agent->ticks % TICKS_PER_TRIM == 0)
        trim(agent);
    beat(set);
    replenish(agent);
}

/* Clients. */

static void confirm(struct agent *agent, struct link *link, const struct link_frame *frame)
{
    link->lender.client = frame->client;
    link_set_state(link, LINK_OFFERED);
    link_send(link, &(struct link_frame){.type = FRAME_CONFIRM});
    agent->demand = frame->waiting;
    agent->fewest_spares = size_min(agent->fewest_spares, agent->links.spare_count);
    replenish(agent);
}

static void queue_client(struct agent *agent, struct link *link)
{
    link_set_state(link, LINK_LENT);
    if (list_is_empty(&agent->backlog) && write(agent->bell, "", 1) != 1) {
        link_close(link, true);
        return;
    }
    list_append(&agent->backlog, &link->node);
    agent->backlog_count++;
}

static enum frame_verdict on_frame(struct link *link, const struct link_frame *frame)
{
    struct agent *agent = agent_of(link->set);

    agent->backoff = 0;
    if (link->state == LINK_OFFERED && frame->type == FRAME_START) {
        queue_client(agent, link);
        return FRAME_TOOK_LINK;
    }
    if (link->state != LINK_SPARE || (frame->type != FRAME_OPEN && frame->type != FRAME_PONG))
        return FRAME_UNEXPECTED;
    if (frame->type == FRAME_OPEN)
        confirm(agent, link, frame);
    return FRAME_TAKEN;
}

/* A hub that takes links only to drop them must not be dialled in a tight loop. */
static void on_lost(struct link *link)
{
    struct agent *agent = agent_of(link->set);

    if (!link->is_proven && clock_now() >= agent->retry_at)
        back_off(agent);
    ping_all(link->set);
    replenish(agent);
}

static void destroy(struct link_set *set)
{
    free(agent_of(set));
}

bool agent_accept(struct accept_request request, int fd, struct accepted *client)
{
    struct agent *agent = request.listener->owner;
    char ring;

    if (list_is_empty(&agent->backlog)) {
        errno = EAGAIN;
        return false;
    }
    struct link *link = link_at(agent->backlog.next);
    if (agent->backlog_count == 1 && read(fd, &ring, 1) != 1)
        return false;
    list_remove(&link->node);
    agent->backlog_count--;
    replenish(agent);
    client->peer = link->lender.client.source;
    client->stream = link_lend(link, false);
    errno = ENOMEM;
    return client->stream != NULL;
}

void agent_adopt(struct stream *stream, struct loop *loop)
{
    link_move(CONTAINER_OF(link_stream_lender(stream), struct link, lender), loop);
}

static void cancel_dials(struct agent *agent)
{
    timer_stop(&agent->retry);
    LIST_EACH (node, &agent->dials)
        forget(dial_at(node));
}

static void on_listener_closed(void *owner)
{
    struct agent *agent = owner;

    cancel_dials(agent);
    fd_close(&agent->bell);
    while (!list_is_empty(&agent->backlog)) {
        struct link *link = link_at(agent->backlog.next);

        list_remove(&link->node);
        link_close(link, true);
    }
    link_set_close(&agent->links);
    link_set_release(&agent->links);
}

bool agent_listen(struct listener *listener, struct listener_request request)
{
    const struct tunnel_settings *settings = request.state;
    struct agent *agent = agent_of(settings->links);
    int ends[2];

    errno = EADDRINUSE;
    if (agent->bell >= 0 || agent->links.is_closed || !fd_socketpair(ends))
        return false;
    listener->fds[listener->count++] = ends[0];
    listener->owner = agent_of(link_set_retain(&agent->links));
    listener->on_close = on_listener_closed;
    agent->bell = ends[1];
    return fd_set_nonblocking(ends[0]);
}

/* Rules. */

struct agent *agent_new(const struct endpoint *endpoint, struct resolver *resolver,
                        struct link_context *context)
{
    static const struct link_hooks hooks = {on_frame, NULL, on_lost, on_tick, destroy};
    struct agent *agent = calloc(1, sizeof *agent);

    if (agent == NULL)
        return NULL;
    link_set_init(&agent->links, &hooks, resolver->loop, context, &endpoint->address);
    agent->resolver = resolver;
    agent->address = endpoint->address;
    agent->bell = -1;
    memcpy(agent->identity, tunnel_settings(endpoint)->identity, sizeof agent->identity);
    list_init(&agent->dials);
    list_init(&agent->backlog);
    list_init(&agent->node);
    timer_init(&agent->retry, &resolver->loop->timers, on_retry);
    return agent;
}

void agent_apply(struct agent *agent, const struct endpoint *endpoint)
{
    struct endpoint *hub = &agent->hub;
    size_t layers = 0;

    agent_stop(agent);
    agent->options = (struct rule_options){.net = endpoint->options->net,
                                           .proxy = endpoint->options->tunnel.proxy};
    agent->options.net.source = NULL;
    agent->options.net.source_port = UNSET;
    *hub = (struct endpoint){.transport = &tcp_transport,
                             .address = agent->address,
                             .options = &agent->options,
                             .own_hosts = &agent->no_sources,
                             .is_shared = endpoint->is_shared,
                             .tls = agent->links.context->tls};
    hub->address.kind = ADDRESS_HOST;
    if (proxy_layer.applies(hub))
        hub->layers[layers++] = &proxy_layer;
    hub->layers[layers] = &link_layer;
    link_set_use_key(&agent->links, &tunnel_settings(endpoint)->key);
    agent->is_in_service = true;
    agent->retry_at = 0;
    replenish(agent);
}

void agent_stop(struct agent *agent)
{
    agent->is_in_service = false;
    cancel_dials(agent);
}
