/* The transports that are sockets: TCP, UDP, Unix, and those that were inherited. */
#include <limits.h>

#include "net/multicast.h"
#include "net/nc_messages.h"
#include "transport/datagram_stream.h"
#include "transport/opener.h"
#include "transport/socket_stream.h"
#include "util/fd.h"
#include "util/number.h"

static bool parse_path(struct address *address, const char *path, struct fault *fault)
{
    struct socket_address parsed;

    if (path[0] == '\0' || strcmp(path, "@") == 0)
        return FAIL_USAGE(fault, "'%s%s' names no socket",
                          address_is_datagram(address) ? "unixgram:" : "unix:", path);
    if (!socket_address_from_path(&parsed, path))
        return FAIL_USAGE(fault, "'%.300s' is too long for a Unix socket: the limit is %zu bytes",
                          path, sizeof parsed.local.sun_path - 1);
    memcpy(address->host, path, strlen(path) + 1);
    return true;
}

static bool parse_descriptor(struct address *address, const char *rest, struct fault *fault)
{
    int64_t number = 0;

    if (!number_parse(rest, 10, INT_MAX, &number))
        return FAIL_USAGE(fault, "'fd:%.200s' is not a descriptor such as fd:3", rest);
    address->descriptor = (int)number;
    return true;
}

static struct datagram_stream_options datagram_options(const struct rule_options *options,
                                                       struct counters *counters)
{
    return (struct datagram_stream_options){.one_per_read = options->receive_limit != UNSET ||
                                                            tap_is_wanted(&options->tap) ||
                                                            options->rate != UNSET,
                                            .one_per_line = options->lines,
                                            .hears_everyone = options->keep_open,
                                            .access = &options->access,
                                            .counters = counters};
}

/* Takes over the dial's socket. NULL when memory is short. */
static struct stream *stream_of_dial(const struct opener *opener)
{
    const struct endpoint *endpoint = opener->handshake.endpoint;
    const struct dial *dial = &opener->dial;
    struct datagram_stream_options options = datagram_options(endpoint->options, opener->counters);

    if (!endpoint->transport->keeps_messages)
        return socket_stream_new(dial->fd, dial->request.address->kind != ADDRESS_UNIX);
    options.one_per_read |= endpoint->is_checked || endpoint->options->passes_socket;
    return datagram_stream_connected(dial, options);
}

static void on_dialled(struct dial *dial)
{
    struct opener *opener = CONTAINER_OF(dial, struct opener, dial);
    struct stream *stream = dial->fd >= 0 ? stream_of_dial(opener) : NULL;

    if (stream != NULL) {
        stream->error = dial->early_error;
        stream->lacks_keepalive = opener->defers_keepalive && stream_can(stream, STREAM_TCP_LINK);
        opener_connected(opener, stream, NULL);
        return;
    }
    if (dial->fd >= 0)
        fault_record(&dial->fault, STATUS_REFUSED, ENOMEM, "%s", "");
    opener->handshake.fault = dial->fault;
    opener_failed(opener);
}

static void dial_open(struct opener *opener)
{
    const struct endpoint *endpoint = opener->handshake.endpoint;
    const bool has_proxy = proxy_layer.applies(endpoint);

    dial_start(&opener->dial, opener->resolver,
               (struct dial_request){.address = has_proxy ? &endpoint->options->proxy.address
                                                          : &endpoint->address,
                                     .options = &endpoint->options->net,
                                     .sources = endpoint->own_hosts,
                                     .shuns_loopback = endpoint->shuns_loopback && !has_proxy,
                                     .takes_any_port = endpoint->takes_any_port,
                                     .is_check = endpoint->is_checked,
                                     .defers_keepalive = opener->defers_keepalive,
                                     .is_passed_on = endpoint->options->passes_socket},
               on_dialled);
}

static void dial_stop(struct opener *opener)
{
    dial_cancel(&opener->dial);
}

static const char *dial_activity(const struct opener *opener)
{
    return lookup_is_pending(&opener->dial.lookup) ? " in the name lookup" : "";
}

static void dial_blame(struct opener *opener)
{
    const struct endpoint *endpoint = opener->handshake.endpoint;
    const bool has_proxy = proxy_layer.applies(endpoint);
    struct fault *fault = &opener->handshake.fault;

    if (has_proxy && opener->state == OPENER_CONNECTING) {
        fault_add_context(fault, "proxy %s", address_name(&endpoint->options->proxy.address).text);
        fault->error = 0; /* it says nothing about the target */
    }
    nc_blame(fault, &endpoint->address, has_proxy ? NULL : &opener->dial.peer);
}

static bool accept_connection(struct accept_request request, int fd, struct accepted *client)
{
    fd = listener_accept(request.listener, fd, &request.options->net, &client->peer);
    client->stream = fd >= 0 ? socket_stream_new(fd, ip_is_set(&request.listener->first)) : NULL;
    return client->stream != NULL;
}

/* The first sender is the client, and all of the listener's sockets are its stream. */
static bool accept_sender(struct accept_request request, int fd, struct accepted *client)
{
    struct datagram_stream_options options = datagram_options(request.options, request.counters);

    options.hears_everyone |= multicast_is_group(&request.listener->first);
    client->stream =
        datagram_stream_listening(request.loop, listener_sockets(request.listener), options);
    if (client->stream == NULL)
        return false;
    if (datagram_stream_accept(client->stream, &client->peer))
        return true;
    stream_close(&client->stream, true);
    errno = EAGAIN;
    return false;
}

static bool prepare_udp(struct endpoint *endpoint, struct preparation preparation,
                        struct fault *fault)
{
    return multicast_check(endpoint->own_hosts, &endpoint->options->net, fault);
}

#define DIALLED                                                                          \
    .descriptors = 1, .open = dial_open, .cancel = dial_stop, .activity = dial_activity, \
    .blame = dial_blame
#define OF_STREAMS .accept = accept_connection
#define OF_DATAGRAMS .keeps_messages = true, .accept = accept_sender
#define ON_IP .kind = ADDRESS_HOST, .listen = listener_bind_ip, DIALLED
#define ON_PATH                                                                  \
    .kind = ADDRESS_UNIX, .parse = parse_path, .privacy = "its target is local", \
    .listen = listener_bind_path, DIALLED
#define INHERITED                                                            \
    .kind = ADDRESS_DESCRIPTOR, .parse = parse_descriptor, .descriptors = 1, \
    .listen = listener_adopt

const struct transport tcp_transport = {ON_IP, OF_STREAMS};
const struct transport udp_transport = {ON_IP, OF_DATAGRAMS, .prepare = prepare_udp};
const struct transport unix_transport = {ON_PATH, OF_STREAMS, .prefix = "unix:"};
const struct transport unixgram_transport = {ON_PATH, OF_DATAGRAMS, .prefix = "unixgram:"};
const struct transport inherited_transport = {INHERITED, OF_STREAMS, .prefix = "fd:"};
const struct transport inherited_datagram_transport = {INHERITED, OF_DATAGRAMS};
