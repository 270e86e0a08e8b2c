#include "net/datagram_link.h"

#include <poll.h>
#include <stdlib.h>

#include "io/datagram_queue.h"
#include "net/multicast.h"
#include "net/unix_path.h"
#include "util/fd.h"

/* An address that has refused nothing for this long has probably taken it all, and sending that
 * again would duplicate it. It takes three seconds to find a neighbour unreachable. */
#define KEEP_FOR (5 * SECOND)

struct spare_addresses {
    struct dial_request request;
    struct ip_list addresses;
    size_t next;
    struct datagram_queue unanswered;
    usec keep_until; /* FOREVER until the first send */
    size_t *shared_bytes;
    size_t own_bytes;
};

static void adopt_socket(struct datagram_link *link, int fd, const struct dial_request *request,
                         const union ip *to)
{
    link->socket = datagram_prepare(fd, link->coalesces);
    if (!request->is_passed_on)
        datagram_ask_for_errors(&link->socket);
    if (!dial_hears_everyone(request, to))
        return;
    const union ip own = ip_of_socket(fd);
    link->socket.destination = *to;
    link->group_port = multicast_reaches_many(to, request->options) ? ip_port(&own) : 0;
    if (link->group_port != 0)
        multicast_add_sender(link->group_port);
}

static void drop_spares(struct datagram_link *link)
{
    if (link->spares != NULL)
        datagram_queue_trim(&link->spares->unanswered, NULL, link->spares->shared_bytes);
    free(link->spares);
    link->spares = NULL;
}

static void close_socket(struct datagram_link *link)
{
    if (link->group_port != 0)
        multicast_remove_sender(link->group_port);
    link->group_port = 0;
    loop_unwatch(link->loop, link->socket.fd);
    fd_close(&link->socket.fd);
}

/* Frees the copies once their time is over. */
static bool keeps_copies(struct spare_addresses *spares)
{
    if (clock_now() < spares->keep_until)
        return true;
    datagram_queue_trim(&spares->unanswered, NULL, spares->shared_bytes);
    return false;
}

static void keep(struct spare_addresses *spares, const struct datagram *list,
                 const struct datagram *rest)
{
    spares->keep_until = usec_min(spares->keep_until, clock_now() + KEEP_FOR);
    for (; list != rest; list = list->next)
        datagram_queue_add(&spares->unanswered,
                           &(struct datagram){.data = list->data, .size = list->size},
                           spares->shared_bytes);
}

/* On this host a refusal is there at once, and a sender that leaves would not wait to read it. */
static int error_after(const struct datagram_link *link, struct datagram_outcome outcome)
{
    return outcome.error != 0 ? outcome.error : fd_option(link->socket.fd, SO_ERROR);
}

/* The old socket goes first, since the new one may need its port. Returns whether it worked. */
static bool try_next_address(struct datagram_link *link)
{
    struct spare_addresses *spares = link->spares;
    union ip *ip = &spares->addresses.items[spares->next++];

    close_socket(link);
    link->has_moved = true;
    ip_set_port(ip, spares->request.address->port);
    const struct socket_address to = socket_address_from_ip(ip);
    if (dial_connect(&spares->request, &to, &link->socket.fd) != 0) {
        fd_close(&link->socket.fd);
        return false;
    }
    adopt_socket(link, link->socket.fd, &spares->request, ip);
    spares->keep_until = clock_now() + KEEP_FOR;
    return !datagram_is_refusal(
        error_after(link, datagram_send(&link->socket, spares->unanswered.first)));
}

/* Returns the error if it still stands, or 0. An error comes ahead of replies that are waiting. */
static int move_on(struct datagram_link *link, int error)
{
    struct spare_addresses *spares = link->spares;

    if (!datagram_is_refusal(error) || (fd_poll(link->socket.fd, POLLIN, 0) & POLLIN) != 0)
        return error;
    keeps_copies(spares);
    while (error != 0 && spares->next < spares->addresses.count)
        error = try_next_address(link) ? 0 : error;
    if (spares->next == spares->addresses.count)
        drop_spares(link);
    return error;
}

/* Without the memory for spares, it does without them. */
struct datagram_link datagram_link_open(const struct dial *dial, bool coalesce)
{
    struct datagram_link link = {.loop = dial->resolver->loop, .coalesces = coalesce};

    adopt_socket(&link, dial->fd, &dial->request, &dial->peer);
    if (link.socket.is_unix)
        link.own_path = dial->request.options->source;
    else if (dial->started < dial->lookup.answer.count)
        link.spares = malloc(sizeof *link.spares);
    if (link.spares != NULL)
        *link.spares = (struct spare_addresses){.request = dial->request,
                                                .addresses = dial->lookup.answer,
                                                .next = dial->started,
                                                .keep_until = FOREVER,
                                                .shared_bytes = &link.spares->own_bytes};
    return link;
}

void datagram_link_share_limit(struct datagram_link *link, size_t *shared_bytes)
{
    if (link->spares != NULL)
        link->spares->shared_bytes = shared_bytes;
}

struct datagram_outcome datagram_link_send(struct datagram_link *link, struct datagram *list)
{
    struct datagram_outcome outcome = datagram_send(&link->socket, list);

    if (link->spares == NULL || list == NULL)
        return outcome;
    const bool is_kept = keeps_copies(link->spares);
    if (is_kept) {
        keep(link->spares, list, outcome.rest);
        outcome.error = error_after(link, outcome);
    }
    outcome.error = move_on(link, outcome.error);
    if (is_kept && outcome.error == 0) {
        outcome.dropped = outcome.bytes = 0;
        for (; list != outcome.rest; list = list->next)
            outcome.bytes += list->size;
    }
    return outcome;
}

struct datagram_arrival datagram_link_receive(struct datagram_link *link, size_t limit)
{
    struct datagram_arrival arrival = datagram_receive(link->loop, &link->socket, limit);

    if (arrival.first != NULL)
        drop_spares(link);
    else if (link->spares != NULL)
        arrival.error = move_on(link, arrival.error);
    return arrival;
}

void datagram_link_close(struct datagram_link *link)
{
    drop_spares(link);
    close_socket(link);
    if (link->own_path != NULL)
        unix_path_remove_dead(link->own_path);
    link->own_path = NULL;
}
