/* tunnel://, a transport with the directions swapped: as a target it is a hub and listens for
 * agents, and as a listener it is an agent and dials the hub. */
#include <stdlib.h>

#include "net/resolve_within.h"
#include "transport/registry.h"
#include "transport/tunnel/agent.h"
#include "transport/tunnel/hub.h"

/* The registry. */

struct tunnels {
    struct registry registry;
    struct link_context *contexts[2]; /* of agents and of hubs; made on first use */
    struct list hubs;
    struct list agents;
    struct list retired; /* dispatchers */
};

static struct tunnels *tunnels_of(struct registry *registry)
{
    return CONTAINER_OF(registry, struct tunnels, registry);
}

static void init(struct registry *registry)
{
    list_init(&tunnels_of(registry)->hubs);
    list_init(&tunnels_of(registry)->agents);
    list_init(&tunnels_of(registry)->retired);
}

static bool claim_hub(struct tunnels *tunnels, const struct endpoint *endpoint,
                      struct link_context *context, struct fault *fault)
{
    LIST_EACH (node, &tunnels->hubs) {
        struct hub *hub = CONTAINER_OF(node, struct hub, node);

        if (hub_is_at(hub, endpoint))
            return hub_claim(hub, endpoint, fault);
    }
    struct hub *hub = hub_new(endpoint, tunnels->registry.resolver, context);
    if (hub == NULL)
        return FAIL_MEMORY(fault);
    list_append(&tunnels->hubs, &hub->node);
    return (tunnels->registry.is_dry_run || hub_bind(hub, fault)) &&
           hub_claim(hub, endpoint, fault);
}

static struct agent *find_agent(const struct tunnels *tunnels, const struct address *address)
{
    LIST_EACH (node, &tunnels->agents) {
        struct agent *agent = CONTAINER_OF(node, struct agent, node);

        if (address_compare_tunnels(&agent->address, address) == 0)
            return agent;
    }
    return NULL;
}

static bool claim_agent(struct tunnels *tunnels, const struct endpoint *endpoint,
                        struct link_context *context, struct fault *fault)
{
    struct agent *agent = find_agent(tunnels, &endpoint->address);

    if (agent == NULL) {
        agent = agent_new(endpoint, tunnels->registry.resolver, context);
        if (agent == NULL)
            return FAIL_MEMORY(fault);
        list_append(&tunnels->agents, &agent->node);
    }
    return tunnel_claim(&agent->links, &agent->claimant, endpoint, fault);
}

static bool claim(struct registry *registry, const struct endpoint *endpoint, struct fault *fault)
{
    struct tunnels *tunnels = tunnels_of(registry);
    const bool is_hub = !endpoint->listens;
    struct link_context **context = &tunnels->contexts[is_hub];

    if (*context == NULL)
        *context = link_context_new(is_hub, fault);
    return *context != NULL &&
           (is_hub ? claim_hub : claim_agent)(tunnels, endpoint, *context, fault);
}

static void settle_agent(struct agent *agent, bool commits)
{
    if (commits && agent->claimant != NULL)
        agent_apply(agent, agent->claimant);
    else if (commits)
        agent_stop(agent);
    agent->claimant = NULL;
    if (!agent->is_in_service) {
        list_remove(&agent->node);
        link_set_release(&agent->links);
    }
}

static void settle(struct registry *registry, bool commits)
{
    struct tunnels *tunnels = tunnels_of(registry);

    LIST_EACH (node, &tunnels->hubs)
        hub_settle(CONTAINER_OF(node, struct hub, node), commits, &tunnels->retired);
    LIST_EACH (node, &tunnels->agents)
        settle_agent(CONTAINER_OF(node, struct agent, node), commits);
}

static void destroy(struct registry *registry)
{
    struct tunnels *tunnels = tunnels_of(registry);

    LIST_EACH (node, &tunnels->retired)
        dispatcher_close(CONTAINER_OF(node, struct dispatcher, node));
    for (size_t i = 0; i < COUNT(tunnels->contexts); i++)
        link_context_release(tunnels->contexts[i]);
}

/* The endpoint. */

static bool prepare(struct endpoint *endpoint, struct preparation preparation, struct fault *fault)
{
    const struct address *address = &endpoint->address;
    struct tunnel_settings *settings = calloc(1, sizeof *settings);

    endpoint->state = settings;
    if (settings == NULL)
        return FAIL_MEMORY(fault);
    struct text identity = text_on(settings->identity, sizeof settings->identity);
    text_add(&identity, "%s%s",
             address->name[0] != '\0' ? TUNNEL_IDENTITY_PREFIX : TLS_PSK_IDENTITY, address->name);
    return tls_psk_read(&settings->key, endpoint->options->tunnel.psk, preparation.shared_tls,
                        fault) &&
           (endpoint->listens ||
            resolve_listening(preparation.lookup_limits, preparation.lookup_timeout, address->host,
                              &endpoint->options->net, &settings->hosts, fault));
}

static void release(struct endpoint *endpoint)
{
    link_set_release(tunnel_settings(endpoint)->links);
    free(endpoint->state);
}

static const char *activity(const struct opener *opener)
{
    return " waiting for an agent";
}

static void blame(struct opener *opener)
{
    fault_add_context(&opener->handshake.fault, "%s",
                      address_name(&opener->handshake.endpoint->address).text);
}

static size_t spare_links(const struct endpoint *endpoint)
{
    return tunnel_settings(endpoint)->links->spare_count;
}

static const struct registry_ops registry_ops = {.size = sizeof(struct tunnels),
                                                 .init = init,
                                                 .claim = claim,
                                                 .settle = settle,
                                                 .destroy = destroy};

const struct transport tunnel_transport = {.kind = ADDRESS_TUNNEL,
                                           .descriptors = 1,
                                           .privacy = "its target is a tunnel",
                                           .is_reversed = true,
                                           .prepare = prepare,
                                           .release = release,
                                           .registry = &registry_ops,
                                           .open = dispatcher_open,
                                           .cancel = dispatcher_cancel,
                                           .activity = activity,
                                           .blame = blame,
                                           .listen = agent_listen,
                                           .accept = agent_accept,
                                           .adopt = agent_adopt,
                                           .spare_links = spare_links};
