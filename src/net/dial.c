#include "net/dial.h"

#include <poll.h>

#include "net/multicast.h"
#include "net/unix_path.h"
#include "util/fd.h"

#define HEAD_START (250 * MILLISECOND)
#define RETRY_PAUSE (10 * MILLISECOND)

static void try_next(struct dial *dial);

static bool is_unix(const struct dial_request *request)
{
    return request->address->kind == ADDRESS_UNIX;
}

static bool is_tcp(const struct dial_request *request)
{
    return !is_unix(request) && !address_is_datagram(request->address);
}

static void close_attempts(struct dial *dial)
{
    for (size_t i = 0; i < dial->started; i++) {
        loop_unwatch(dial->resolver->loop, dial->attempts[i]);
        fd_close(&dial->attempts[i]);
    }
    dial->pending = 0;
}

static void decide(struct dial *dial)
{
    close_attempts(dial);
    dial->is_decided = true;
    timer_start(&dial->timer, 0);
}

/* A refusal tells more than the lack of a route in some other family. */
static void note_error(struct dial *dial, size_t index, int error)
{
    if (dial->fault.error == ECONNREFUSED)
        return;
    fault_record(&dial->fault, error == ETIMEDOUT ? STATUS_TIMEOUT : STATUS_REFUSED, error, "%s",
                 "");
    if (!is_unix(&dial->request))
        dial->peer = dial->lookup.answer.items[index];
}

/* A port in the ephemeral range with no listener can be given to the very socket that dials it. */
static bool is_self_connected(int fd, const union ip *peer)
{
    const union ip own = ip_of_socket(fd);
    union ip other = *peer;
    socklen_t size = sizeof other;

    return ip_port(&own) == ip_port(peer) && getpeername(fd, &other.any, &size) == 0 &&
           ip_equal(&own, &other);
}

static void conclude_attempt(struct dial *dial, size_t index, int error)
{
    int *fd = &dial->attempts[index];
    const union ip *peer = &dial->lookup.answer.items[index];

    if (error == 0 && !is_unix(&dial->request) && is_self_connected(*fd, peer)) {
        fd_reset(fd);
        error = ECONNREFUSED;
    }
    /* These come after a handshake, and what the peer sent before them is still to be read. */
    if (error == ECONNRESET || error == EPIPE)
        dial->early_error = error;
    else if (error != 0) {
        note_error(dial, index, error);
        fd_close(fd);
        return;
    }
    if (is_tcp(&dial->request)) {
        sockets_send_at_once(*fd);
        if (!dial->request.defers_keepalive)
            sockets_keep_alive(*fd, dial->request.options);
        fd_set_resetting(*fd, !dial->request.is_check);
    }
    if (!is_unix(&dial->request))
        dial->peer = *peer;
    dial->fd = *fd;
    *fd = -1;
    decide(dial);
}

static void on_writable(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct dial *dial = data;
    size_t index = 0;

    while (dial->attempts[index] != fd)
        index++;
    loop_unwatch(dial->resolver->loop, fd);
    dial->pending--;
    conclude_attempt(dial, index, fd_option(fd, SO_ERROR));
    try_next(dial);
}

/* A datagram socket needs a name to be answered; binding to none has Linux make one up. */
static bool bind_unix_source(const struct dial_request *request, int fd)
{
    const char *path = request->options->source;
    const struct socket_address source = {.local.sun_family = AF_UNIX, .size = sizeof(sa_family_t)};

    if (!address_is_datagram(request->address))
        return true;
    if (path != NULL)
        return unix_path_bind(fd, path);
    return bind(fd, &source.ip.any, source.size) == 0 || !fd_is_shortage(errno);
}

static bool bind_ip_source(const struct dial_request *request, int fd, int family)
{
    const struct net_options *options = request->options;
    const struct ip_list *sources = request->sources;
    union ip ip = ip_make(family, &in6addr_any, 0);
    size_t i = 0;

    if (options->source == NULL && options->source_port == UNSET)
        return true;
    while (i < sources->count && sources->items[i].any.sa_family != family)
        i++;
    if (i < sources->count)
        ip = sources->items[i];
    if (i == sources->count && options->source != NULL) {
        errno = EAFNOSUPPORT;
        return false;
    }
    if (options->source_port != UNSET && !request->takes_any_port)
        ip_set_port(&ip, (uint16_t)options->source_port);
#ifdef IP_BIND_ADDRESS_NO_PORT
    /* A port that the connect picks can serve several peers. */
    fd_set_option(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, is_tcp(request));
#endif
    fd_set_option(fd, SOL_SOCKET, SO_REUSEADDR, is_tcp(request));
    return bind(fd, &ip.any, socket_address_from_ip(&ip).size) == 0;
}

/* On loopback the handshake is usually over at once, and asking is cheaper than an event. A check
 * mostly meets refusals, and so asks about those first. */
static int ask_outcome(const struct dial_request *request, int fd)
{
    const int refusal = request->is_check ? fd_option(fd, SO_ERROR) : 0;

    if (refusal != 0)
        return refusal;
    const int events = fd_poll(fd, POLLOUT, 0);
#ifdef __linux__
    /* Elsewhere, as on NetBSD and illumos, a connect that failed may show nothing more. */
    if (events == POLLOUT)
        return 0;
#endif
    return events == 0 ? EINPROGRESS : fd_option(fd, SO_ERROR);
}

bool dial_hears_everyone(const struct dial_request *request, const union ip *to)
{
    return address_is_datagram(request->address) && !is_unix(request) && !request->is_passed_on &&
           (request->options->hears_everyone || multicast_reaches_many(to, request->options));
}

/* It gets its port now, as a connect would have given it. */
static bool prepare_unconnected(const struct dial_request *request, int fd, const union ip *to)
{
    const union ip own = ip_of_socket(fd);

    return (ip_port(&own) != 0 || bind(fd, &own.any, socket_address_from_ip(&own).size) == 0) &&
           (!multicast_reaches_many(to, request->options) ||
            multicast_aim(fd, to, request->options));
}

int dial_connect(const struct dial_request *request, const struct socket_address *to, int *fd)
{
    const int family = to->ip.any.sa_family;
    const int type = address_socket_type(request->address);
    const bool loopback = ip_is_loopback(&to->ip);

    if (loopback && request->shuns_loopback)
        return EACCES;
    *fd = fd_socket(family, type);
    if (*fd < 0 || !sockets_prepare(*fd, family, type, request->options) ||
        !(is_unix(request) ? bind_unix_source(request, *fd) : bind_ip_source(request, *fd, family)))
        return errno;
    if (dial_hears_everyone(request, &to->ip))
        return prepare_unconnected(request, *fd, &to->ip) ? 0 : errno;
    if (loopback && is_tcp(request) && !request->is_check)
        sockets_tune_loopback(*fd);
    if (connect(*fd, &to->ip.any, to->size) == 0)
        return 0;
    if (errno != EINPROGRESS || !loopback)
        return errno;
    return ask_outcome(request, *fd);
}

static struct socket_address candidate(struct dial *dial, size_t index)
{
    struct socket_address endpoint;

    if (is_unix(&dial->request)) {
        socket_address_from_path(&endpoint, dial->request.address->host);
        return endpoint;
    }
    ip_set_port(&dial->lookup.answer.items[index], dial->request.address->port);
    return socket_address_from_ip(&dial->lookup.answer.items[index]);
}

/* Returns how long to wait before the next attempt. */
static usec start_attempt(struct dial *dial)
{
    const size_t index = dial->started;
    const struct socket_address to = candidate(dial, index);
    int *fd = &dial->attempts[index];

    *fd = -1;
    const int error = dial_connect(&dial->request, &to, fd);
    /* A full Unix backlog says EAGAIN, and no event tells when it has room. */
    if (fd_is_shortage(error) || (error == EAGAIN && is_unix(&dial->request))) {
        fd_close(fd);
        return RETRY_PAUSE;
    }
    dial->started++;
    if (error == EINPROGRESS &&
        loop_watch(dial->resolver->loop, *fd, AE_WRITABLE, on_writable, dial)) {
        dial->pending++;
        return HEAD_START;
    }
    conclude_attempt(dial, index, error == EINPROGRESS ? errno : error);
    return 0;
}

static void try_next(struct dial *dial)
{
    const size_t count = is_unix(&dial->request) ? 1 : dial->lookup.answer.count;
    usec pause = 0;

    while (!dial->is_decided && dial->started < count && pause == 0)
        pause = start_attempt(dial);
    if (dial->is_decided)
        return;
    if (dial->started < count)
        timer_start(&dial->timer, pause);
    else if (dial->pending == 0)
        decide(dial);
}

static void on_time(struct timer *timer)
{
    struct dial *dial = CONTAINER_OF(timer, struct dial, timer);

    if (dial->is_decided)
        dial->done(dial);
    else
        try_next(dial);
}

/* Only a refusal tells that a datagram's address is not served, and more services have IPv4. */
static void put_ipv4_first(struct ip_list *list)
{
    if (list->count > 1 && list->items[1].any.sa_family == AF_INET &&
        list->items[0].any.sa_family != AF_INET) {
        const union ip first = list->items[0];

        list->items[0] = list->items[1];
        list->items[1] = first;
    }
}

static void on_answer(struct lookup *lookup)
{
    struct dial *dial = CONTAINER_OF(lookup, struct dial, lookup);

    if (lookup->answer.count > 0)
        dial->resolved = clock_now();
    if (address_is_datagram(dial->request.address))
        put_ipv4_first(&lookup->answer);
    try_next(dial);
}

void dial_start(struct dial *dial, struct resolver *resolver, struct dial_request request,
                void (*done)(struct dial *dial))
{
    *dial = (struct dial){.request = request, .resolver = resolver, .done = done, .fd = -1};
    dial->resolved = is_unix(&dial->request) ? clock_now() : UNSET;
    timer_init(&dial->timer, &resolver->loop->timers, on_time);
    lookup_init(&dial->lookup, &dial->fault, on_answer);
    if (is_unix(&dial->request))
        try_next(dial);
    else
        lookup_start(&dial->lookup, resolver, request.address->host, request.options);
}

void dial_cancel(struct dial *dial)
{
    lookup_cancel(&dial->lookup);
    timer_stop(&dial->timer);
    close_attempts(dial);
    fd_close(&dial->fd);
}
