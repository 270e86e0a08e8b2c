#include "server/router.h"

#include <stdlib.h>

#include "layer/client_hello.h"

/* A client that is silent is waiting for the server to speak first. */
#define SILENCE_LIMIT (2 * SECOND)
#define HELLO_LIMIT (10 * SECOND)

/* More clients wait in the listener's backlog. */
enum { CLIENTS_MAX = 1024, READ_SIZE = 16 * 1024 };

struct unrouted {
    struct list node;
    struct router *router;
    struct accepted client;
    struct timer silence;
    usec deadline;
    bool has_proxy_header;
    char *data;
    size_t size;
};

static void release(struct unrouted *unrouted)
{
    stream_unwatch(unrouted->client.stream, unrouted->router->loop);
    timer_stop(&unrouted->silence);
    list_remove(&unrouted->node);
    admission_leave(&unrouted->router->admission, 1);
    free(unrouted->data);
    free(unrouted);
}

static void drop(struct unrouted *unrouted)
{
    struct stream *stream = unrouted->client.stream;

    release(unrouted);
    stream_close(&stream, true);
}

static void pass_on(struct unrouted *unrouted, const char *name)
{
    struct router *router = unrouted->router;
    const struct accepted client = unrouted->client;

    if (!stream_push_back(client.stream, (struct bytes){unrouted->data, unrouted->size})) {
        drop(unrouted);
        return;
    }
    release(unrouted);
    router->on_name(router, client, name);
}

/* The rule's own layer reads a PROXY header again, and complains of a bad one. */
static enum parsed_state find_name(const struct unrouted *unrouted, struct server_name *name)
{
    const struct bytes input = {unrouted->data, unrouted->size};
    struct parsed header = {PARSED_WHOLE, 0};
    struct proxy_header ignored;
    struct fault fault;

    if (unrouted->has_proxy_header)
        header = proxy_header_parse(&ignored, input, &fault);
    if (header.state != PARSED_WHOLE)
        return header.state;
    return client_hello_parse(name,
                              (struct bytes){input.data + header.size, input.size - header.size});
}

static bool append(struct unrouted *unrouted, const char *chunk, size_t size)
{
    char *data = realloc(unrouted->data, unrouted->size + size);

    if (data == NULL)
        return false;
    memcpy(data + unrouted->size, chunk, size);
    unrouted->data = data;
    unrouted->size += size;
    return true;
}

/* An EOF or an error is for the rule to find, after the bytes that came before it. */
static void on_readable(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct unrouted *unrouted = data;
    struct stream *stream = unrouted->client.stream;
    struct server_name name = {""};
    struct io_result result;
    char chunk[READ_SIZE];

    do {
        result = stream_read(stream, chunk, sizeof chunk);
        if (result.state == IO_DONE && !append(unrouted, chunk, result.bytes)) {
            drop(unrouted);
            return;
        }
        if (result.state == IO_DONE ? find_name(unrouted, &name) != PARSED_PART
                                    : result.state != IO_WANT_READ) {
            pass_on(unrouted, name.text);
            return;
        }
    } while (result.state == IO_DONE && result.more);
    if (stream_watch(stream, unrouted->router->loop, AE_READABLE, on_readable, unrouted))
        timer_start_deadline(&unrouted->silence,
                             usec_min(SILENCE_LIMIT, unrouted->deadline - clock_now()));
    else
        drop(unrouted);
}

static void on_silence(struct timer *timer)
{
    pass_on(CONTAINER_OF(timer, struct unrouted, silence), "");
}

void router_init(struct router *router, struct loop *loop, struct budget *budget,
                 void (*on_name)(struct router *router, struct accepted client, const char *name))
{
    *router = (struct router){.loop = loop, .admission.budget = budget, .on_name = on_name};
    list_init(&router->clients);
}

bool router_is_full(const struct router *router)
{
    return router->admission.clients >= CLIENTS_MAX;
}

bool router_has_room(const struct router *router)
{
    return !router_is_full(router) && admission_has_room(&router->admission, 1);
}

bool router_take(struct router *router, struct accepted client, bool has_proxy_header)
{
    struct unrouted *unrouted = malloc(sizeof *unrouted);

    if (unrouted == NULL) {
        stream_close(&client.stream, true);
        return false;
    }
    *unrouted = (struct unrouted){.router = router,
                                  .client = client,
                                  .deadline = clock_now() + HELLO_LIMIT,
                                  .has_proxy_header = has_proxy_header};
    list_append(&router->clients, &unrouted->node);
    timer_init(&unrouted->silence, &router->loop->timers, on_silence);
    admission_enter(&router->admission, 1);
    on_readable(NULL, -1, unrouted, AE_READABLE);
    return true;
}

void router_clear(struct router *router)
{
    LIST_EACH (node, &router->clients)
        drop(CONTAINER_OF(node, struct unrouted, node));
}
