/* Holds the clients of a shared address until it is known which name each asks for. */
#ifndef SERVER_ROUTER_H
#define SERVER_ROUTER_H

#include "connection/admission.h"
#include "transport/transport.h"

struct router {
    struct loop *loop;
    struct admission admission;
    struct list clients;
    /* Takes over the client, with all that was read pushed back. The name is empty for none. */
    void (*on_name)(struct router *router, struct accepted client, const char *name);
};

void router_init(struct router *router, struct loop *loop, struct budget *budget,
                 void (*on_name)(struct router *router, struct accepted client, const char *name));

/* It has no room when it is full, or has no descriptor to spare. */
bool router_is_full(const struct router *router);
bool router_has_room(const struct router *router);

/* Takes over the client, and may pass it on before it returns. False, with the client reset, when
 * memory is short. */
bool router_take(struct router *router, struct accepted client, bool has_proxy_header);

/* Resets the clients that it holds. */
void router_clear(struct router *router);

static inline bool router_is_empty(const struct router *router)
{
    return list_is_empty(&router->clients);
}

#endif
