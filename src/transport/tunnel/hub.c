#include "transport/tunnel/hub.h"

#include <search.h>
#include <stdlib.h>

#include "net/nc_messages.h"
#include "transport/socket_stream.h"
#include "util/fd.h"

#define HANDSHAKE_TIMEOUT (5 * SECOND)
#define RETRY_AFTER (100 * MILLISECOND)

enum { STRANGERS_MAX = 64, ACCEPTS_PER_TURN = 4 };

/* A connection that has not finished its handshake. */
struct stranger {
    struct link_opener link;
    struct hub *hub;
    union ip peer;
    /* The tunnel whose key it was tried with, or NULL. A wrong key fails in the same step. */
    struct dispatcher *dispatcher;
    unsigned generation;
    char unknown[sizeof((struct dispatcher *)0)->identity]; /* what it asked for in vain */
};

static struct loop *loop_of(const struct hub *hub)
{
    return hub->resolver->loop;
}

static struct stranger *stranger_at(struct list *node)
{
    return CONTAINER_OF(node, struct stranger, link.node);
}

/* The tree's keys are the dispatchers' identities. */
static int compare_identities(const void *a, const void *b)
{
    return strcmp(a, b);
}

static struct dispatcher *find_dispatcher(const struct hub *hub, const char *identity)
{
    char *const *found = tfind(identity, &hub->by_identity, compare_identities);

    return found != NULL ? CONTAINER_OF(*found, struct dispatcher, identity) : NULL;
}

/* Handshakes. */

static const struct tls_psk *find_key(struct tls_keyring *keyring, struct bytes identity)
{
    struct stranger *stranger = CONTAINER_OF(keyring, struct stranger, link.keyring);
    struct text name = text_on(stranger->unknown, sizeof stranger->unknown);

    text_add_bytes(&name, identity.data, identity.size);
    struct dispatcher *dispatcher =
        strlen(name.data) == identity.size ? find_dispatcher(stranger->hub, name.data) : NULL;
    stranger->dispatcher = dispatcher != NULL && dispatcher->is_in_service ? dispatcher : NULL;
    if (stranger->dispatcher == NULL)
        return NULL;
    stranger->unknown[0] = '\0';
    stranger->generation = stranger->dispatcher->links.generation;
    return &stranger->dispatcher->links.key;
}

static void forget(struct stranger *stranger)
{
    opener_cancel(&stranger->link.opener);
    list_remove(&stranger->link.node);
    stranger->hub->stranger_count--;
    free(stranger);
}

static void complain(const struct stranger *stranger)
{
    struct hub *hub = stranger->hub;
    struct fault fault = stranger->link.opener.handshake.fault;

    if (stranger->unknown[0] != '\0')
        fault_record(&fault, STATUS_TLS, 0, "it asks for '%s', which no rule has",
                     stranger->unknown);
    log_limited(loop_of(hub)->log, &hub->errors, "%s: agent %s: %s",
                address_name(&hub->listener.address).text, ip_host_and_port(&stranger->peer).text,
                fault.text);
}

static void on_handshake(struct opener *opener)
{
    struct stranger *stranger = CONTAINER_OF(opener, struct stranger, link.opener);
    struct dispatcher *dispatcher = stranger->dispatcher;

    if (!opener->is_open)
        complain(stranger);
    else if (dispatcher != NULL && stranger->generation == dispatcher->links.generation)
        dispatcher_add_link(dispatcher, opener->handshake.stream, &stranger->peer);
    else
        stream_close(&opener->handshake.stream, true);
    forget(stranger);
}

/* The oldest that has not shown a key goes first, so that a crowd can't push agents out. */
static void evict(struct hub *hub)
{
    LIST_EACH (node, &hub->strangers) {
        if (stranger_at(node)->dispatcher == NULL) {
            forget(stranger_at(node));
            return;
        }
    }
    forget(stranger_at(hub->strangers.next));
}

static void meet(struct hub *hub, struct stream *stream, const union ip *peer)
{
    struct stranger *stranger = stream != NULL ? calloc(1, sizeof *stranger) : NULL;

    if (stranger == NULL) {
        stream_close(&stream, true);
        return;
    }
    if (hub->stranger_count == hub->stranger_limit)
        evict(hub);
    stranger->hub = hub;
    stranger->peer = *peer;
    stranger->link.keyring.find = find_key;
    list_append(&hub->strangers, &stranger->link.node);
    hub->stranger_count++;
    opener_init(&stranger->link.opener, hub->resolver, NULL);
    opener_start(&stranger->link.opener, &hub->endpoint, stream, HANDSHAKE_TIMEOUT, on_handshake);
}

/* Accepting. */

static void pause_accepting(struct hub *hub)
{
    log_limited(loop_of(hub)->log, &hub->errors, "%s: agents have to wait: %s",
                address_name(&hub->listener.address).text, strerror(errno));
    listener_watch(&hub->listener, loop_of(hub), AE_NONE, NULL, NULL);
    timer_start(&hub->retry, RETRY_AFTER);
}

static void on_readable(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct hub *hub = data;

    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        union ip peer;
        const int client = listener_accept(&hub->listener, fd, &hub->options.net, &peer);

        if (client < 0) {
            if (fd_is_shortage(errno))
                pause_accepting(hub);
            return;
        }
        meet(hub, socket_stream_new(client, true), &peer);
    }
}

static void resume_accepting(struct timer *timer)
{
    struct hub *hub = CONTAINER_OF(timer, struct hub, retry);

    if (!listener_watch(&hub->listener, loop_of(hub), AE_READABLE, on_readable, hub))
        pause_accepting(hub);
}

/* Rules. */

struct hub *hub_new(const struct endpoint *endpoint, struct resolver *resolver,
                    struct link_context *context)
{
    struct hub *hub = calloc(1, sizeof *hub);

    if (hub == NULL)
        return NULL;
    hub->resolver = resolver;
    hub->context = context;
    hub->hosts = tunnel_settings(endpoint)->hosts;
    hub->port = endpoint->address.port;
    hub->options.net = endpoint->options->net;
    hub->endpoint = (struct endpoint){.transport = &tcp_transport,
                                      .address = endpoint->address,
                                      .layers = {&link_layer},
                                      .options = &hub->options,
                                      .listens = true,
                                      .tls = context->tls};
    hub->endpoint.address.name[0] = '\0';
    hub->stranger_limit = link_descriptor_share(STRANGERS_MAX);
    list_init(&hub->node);
    list_init(&hub->dispatchers);
    list_init(&hub->strangers);
    timer_init(&hub->retry, &resolver->loop->timers, resume_accepting);
    return hub;
}

bool hub_is_at(const struct hub *hub, const struct endpoint *endpoint)
{
    const struct ip_list *hosts = &tunnel_settings(endpoint)->hosts;
    bool is_same = hub->port == endpoint->address.port && hub->hosts.count == hosts->count;

    for (size_t i = 0; is_same && i < hosts->count; i++)
        is_same = ip_same_host(&hub->hosts.items[i], &hosts->items[i]);
    return is_same;
}

bool hub_bind(struct hub *hub, struct fault *fault)
{
    return listener_open(&hub->listener, listener_bind_ip,
                         (struct listener_request){.address = &hub->endpoint.address,
                                                   .hosts = &hub->hosts,
                                                   .options = &hub->options.net},
                         fault);
}

static struct dispatcher *add_dispatcher(struct hub *hub, const struct endpoint *endpoint)
{
    struct address address = endpoint->address;

    if (address.port == 0)
        address.port = hub->listener.address.port;
    struct dispatcher *dispatcher = dispatcher_new(loop_of(hub), hub->context, &address);
    if (dispatcher == NULL)
        return NULL;
    memcpy(dispatcher->identity, tunnel_settings(endpoint)->identity, sizeof dispatcher->identity);
    if (tsearch(dispatcher->identity, &hub->by_identity, compare_identities) == NULL) {
        dispatcher_close(dispatcher);
        return NULL;
    }
    list_append(&hub->dispatchers, &dispatcher->node);
    return dispatcher;
}

bool hub_claim(struct hub *hub, const struct endpoint *endpoint, struct fault *fault)
{
    struct dispatcher *dispatcher = find_dispatcher(hub, tunnel_settings(endpoint)->identity);

    if (dispatcher == NULL)
        dispatcher = add_dispatcher(hub, endpoint);
    return dispatcher != NULL
               ? tunnel_claim(&dispatcher->links, &dispatcher->claimant, endpoint, fault)
               : FAIL_MEMORY(fault);
}

static void remove_dispatcher(struct hub *hub, struct dispatcher *dispatcher, struct list *retired)
{
    LIST_EACH (node, &hub->strangers) {
        if (stranger_at(node)->dispatcher == dispatcher)
            forget(stranger_at(node));
    }
    tdelete(dispatcher->identity, &hub->by_identity, compare_identities);
    list_remove(&dispatcher->node);
    list_append(retired, &dispatcher->node);
    dispatcher_retire(dispatcher);
}

static void start(struct hub *hub, bool serves)
{
    struct log *log = loop_of(hub)->log;
    char place[2 * sizeof(struct ip_name)];
    char members[32];
    struct text text = text_on(place, sizeof place);

    hub->is_in_service = true;
    resume_accepting(&hub->retry);
    nc_add_place(&text, &hub->listener, &hub->listener.first);
    text = text_on(members, sizeof members);
    text_add(&text, ",\"port\":%u", hub->listener.address.port);
    if (hub->port == 0 || log->options.verbose || (serves && !log->options.quiet))
        log_write(log, (struct log_entry){"hub", LOG_PLAIN, members}, "Waiting for agents on %s",
                  place);
}

static void destroy(struct hub *hub)
{
    LIST_EACH (node, &hub->strangers)
        forget(stranger_at(node));
    timer_stop(&hub->retry);
    listener_watch(&hub->listener, loop_of(hub), AE_NONE, NULL, NULL);
    listener_close(&hub->listener);
    log_flush_limit(loop_of(hub)->log, &hub->errors);
    list_remove(&hub->node);
    free(hub);
}

void hub_settle(struct hub *hub, bool commits, struct list *retired)
{
    const struct endpoint *first = NULL;
    struct fault fault;

    LIST_EACH (node, &hub->dispatchers) {
        struct dispatcher *dispatcher = CONTAINER_OF(node, struct dispatcher, node);

        if (commits)
            dispatcher->is_in_service = dispatcher->claimant != NULL;
        if (commits && dispatcher->is_in_service) {
            link_set_use_key(&dispatcher->links, &tunnel_settings(dispatcher->claimant)->key);
            first = first != NULL ? first : dispatcher->claimant;
        }
        dispatcher->claimant = NULL;
        if (!dispatcher->is_in_service)
            remove_dispatcher(hub, dispatcher, retired);
    }
    if (list_is_empty(&hub->dispatchers)) {
        destroy(hub);
    } else if (first != NULL) {
        hub->options.net = first->options->net;
        if (!listener_update(&hub->listener, &hub->options.net, &fault))
            log_notice(loop_of(hub)->log, "error", "%s", fault.text);
        if (!hub->is_in_service)
            start(hub, first->is_shared);
    }
}
