#include "transport/datagram_stream.h"

#include <string.h>

#include "io/datagram_queue.h"
#include "util/fd.h"

#define TOO_FAST "they come faster than they are taken"

/* Even at their largest, this many messages fit a queue. */
enum { TAKEN_BATCH = 15 };

struct datagram_stream {
    struct stream stream;
    struct loop *loop;
    struct datagram_stream_options options;
    struct descriptors descriptors;
    struct datagram *pending;
    struct datagram_queue untaken; /* of a batch, whose memory the loop's next receive reuses */
    size_t untaken_bytes;
    struct datagram_link link; /* unless it is a listener, which has the rest */
    size_t polled;             /* the socket that `pending` came from */
    bool is_listener;
    bool has_peer;
    size_t peer_socket;
    struct datagram_route peer;
    struct datagram_socket sockets[];
};

static struct datagram_stream *self_of(struct stream *stream)
{
    return CONTAINER_OF(stream, struct datagram_stream, stream);
}

static void count(const struct datagram_stream *self, enum counter counter, size_t amount)
{
    if (self->options.counters != NULL)
        counters_add(self->options.counters, counter, amount);
}

/* The first drop is told, since few runs of this kind print stats. */
static void drop(struct datagram_stream *self, size_t amount, const char *cause)
{
    if (amount > 0 && self->options.counters != NULL &&
        counters_get(self->options.counters, COUNTER_DROPPED) == 0)
        log_notice(self->loop->log, "dropped", "dropping datagrams: %s", cause);
    count(self, COUNTER_DROPPED, amount);
}

static bool admits(struct datagram_stream *self, const struct datagram_route *route)
{
    if (!self->is_listener)
        return true;
    if (self->has_peer && !self->options.hears_everyone &&
        !socket_address_equal(&self->peer.peer, &route->peer)) {
        drop(self, 1, "only the first sender is heard (-k hears all)");
        return false;
    }
    if (!access_permits(self->options.access, &route->peer.ip)) {
        count(self, COUNTER_DENIED, 1);
        return false;
    }
    self->has_peer = true;
    self->peer = *route;
    self->peer_socket = self->polled;
    return true;
}

static void skip_strangers(struct datagram_stream *self)
{
    while (self->pending != NULL && !admits(self, self->pending->route))
        self->pending = self->pending->next;
}

static struct datagram_socket *polled_socket(struct datagram_stream *self)
{
    return self->is_listener ? &self->sockets[self->polled] : &self->link.socket;
}

/* Nobody watches the link's new socket. Waiting to write, which is over at once, has the owner
 * set its events again. */
static bool has_moved(struct datagram_stream *self)
{
    const bool moved = self->link.has_moved;

    self->link.has_moved = false;
    return moved;
}

static struct datagram_arrival receive_batch(struct datagram_stream *self, size_t limit)
{
    if (self->is_listener)
        return datagram_receive(self->loop, polled_socket(self), limit);
    const struct datagram_arrival arrival = datagram_link_receive(&self->link, limit);
    self->stream.fd = self->link.socket.fd;
    return arrival;
}

static struct datagram_outcome send_batch(struct datagram_stream *self, struct datagram *list)
{
    if (self->is_listener)
        return datagram_send(&self->sockets[self->peer_socket], list);
    const struct datagram_outcome outcome = datagram_link_send(&self->link, list);
    self->stream.fd = self->link.socket.fd;
    return outcome;
}

/* Tries each socket once, in turns, until a datagram is pending. Returns 0 or an errno. */
static int receive(struct datagram_stream *self, size_t limit)
{
    for (size_t i = 0; i < self->descriptors.count && self->pending == NULL; i++) {
        self->polled = (self->polled + 1) % self->descriptors.count;
        const struct datagram_arrival arrival = receive_batch(self, limit);

        if (arrival.error != 0)
            return arrival.error;
        /* A Unix sender waits for room, so the only loss there is a datagram past our size. */
        if (arrival.dropped > 0 && polled_socket(self)->is_unix)
            self->stream.error = EMSGSIZE;
        else
            drop(self, arrival.dropped, TOO_FAST);
        self->pending = arrival.first;
        skip_strangers(self);
    }
    return self->pending == NULL ? self->stream.error : 0;
}

static size_t read_limit(const struct datagram_stream *self)
{
    return self->options.one_per_read ? 1 : SIZE_MAX;
}

static struct io_result await_datagrams(struct datagram_stream *self)
{
    return io_state(has_moved(self) ? IO_WANT_WRITE : IO_WANT_READ);
}

static struct io_result datagram_read(struct stream *stream, char *data, size_t size)
{
    struct datagram_stream *self = self_of(stream);
    const int error = receive(self, read_limit(self));
    struct io_result result = io_moved(0);

    if (error != 0)
        return stream_fail(stream, error);
    if (self->pending == NULL)
        return await_datagrams(self);
    if (self->pending->size > size)
        return stream_fail(stream, EMSGSIZE);
    while (self->pending != NULL && self->pending->size <= size - result.bytes) {
        memcpy(data + result.bytes, self->pending->data, self->pending->size);
        result.bytes += self->pending->size;
        self->pending = self->pending->next;
        skip_strangers(self);
    }
    stream->had_traffic = true;
    result.more = self->pending != NULL || stream->error != 0;
    return result;
}

static void cut(const struct datagram_stream *self, struct bytes input,
                struct datagram list[DATAGRAM_BATCH])
{
    for (size_t i = 0; i < DATAGRAM_BATCH; i++) {
        const size_t size = datagram_cut(input, self->options.one_per_line);

        list[i] = (struct datagram){NULL, self->is_listener ? &self->peer : NULL, input.data, size};
        input = (struct bytes){input.data + size, input.size - size};
        if (i > 0)
            list[i - 1].next = &list[i];
        if (input.size == 0)
            break;
    }
}

static struct io_result datagram_write(struct stream *stream, const char *data, size_t size)
{
    struct datagram_stream *self = self_of(stream);
    struct datagram list[DATAGRAM_BATCH];

    cut(self, (struct bytes){data, size}, list);
    const struct datagram_outcome outcome = send_batch(self, list);
    if (outcome.error == ENOBUFS)
        drop(self, outcome.dropped, "the interface's queue is full");
    else if (outcome.error != 0)
        return stream_fail(stream, outcome.error);
    size_t taken = 0;
    for (const struct datagram *one = list; one != outcome.rest; one = one->next)
        taken += one->size;
    if (outcome.rest != list)
        return io_moved(taken);
    /* A socket that is not connected polls writable whatever the state of its Unix receiver. */
    return self->is_listener ? io_pause(MILLISECOND) : io_state(IO_WANT_WRITE);
}

/* Batches. Only a connected stream is asked for them. */

static bool is_full_batch(const struct datagram *list)
{
    size_t count = 0;

    for (; list != NULL && count < TAKEN_BATCH; list = list->next)
        count++;
    return count == TAKEN_BATCH;
}

static struct io_result offer_batch(struct stream *stream, struct datagram_taker *taker)
{
    struct datagram_stream *self = self_of(stream);

    if (self->untaken.first != NULL) {
        datagram_queue_trim(&self->untaken, taker->take(taker, self->untaken.first),
                            &self->untaken_bytes);
        return io_moved(0);
    }
    const int error = receive(self, TAKEN_BATCH);
    struct datagram *list = self->pending;
    if (error != 0)
        return stream_fail(stream, error);
    if (list == NULL)
        return await_datagrams(self);
    self->pending = NULL;
    stream->had_traffic = true;
    drop(self, datagram_queue_add(&self->untaken, taker->take(taker, list), &self->untaken_bytes),
         TOO_FAST);
    return (struct io_result){.state = IO_DONE, .more = is_full_batch(list)};
}

static struct io_result send_list(struct stream *stream, struct datagram **list)
{
    struct datagram_stream *self = self_of(stream);
    const struct datagram_outcome outcome = send_batch(self, *list);

    *list = outcome.rest;
    if (datagram_is_refusal(outcome.error))
        return stream_fail(stream, outcome.error);
    if (outcome.dropped > 0)
        drop(self, outcome.dropped, strerror(outcome.error));
    return outcome.rest == NULL ? io_moved(0) : io_state(IO_WANT_WRITE);
}

static bool datagram_holds_input(const struct stream *stream)
{
    return ((const struct datagram_stream *)stream)->untaken.first != NULL;
}

static struct io_result datagram_flush(struct stream *stream)
{
    return has_moved(self_of(stream)) ? io_state(IO_WANT_WRITE) : io_moved(0);
}

static bool datagram_explain(const struct stream *stream, int error, struct fault *fault)
{
    const bool refused = datagram_is_refusal(error);

    if (refused)
        fault_record(fault, STATUS_REFUSED, error, "%s", "");
    return refused;
}

static struct descriptors datagram_descriptors(const struct stream *stream)
{
    return ((const struct datagram_stream *)stream)->descriptors;
}

static struct stream_ends datagram_ends(const struct stream *stream)
{
    const struct datagram_stream *self = (const struct datagram_stream *)stream;
    const int fd = self->sockets[self->peer_socket].fd;

    return (struct stream_ends){datagram_route_destination(&self->peer, fd),
                                self->is_listener ? self->peer.peer.ip : ip_of_peer(fd)};
}

static void datagram_close(struct stream *stream, bool abort)
{
    struct datagram_stream *self = self_of(stream);

    count(self, COUNTER_DROPPED, datagram_queue_trim(&self->untaken, NULL, &self->untaken_bytes));
    datagram_link_close(&self->link);
}

static struct datagram_stream *create(struct loop *loop, struct descriptors sockets,
                                      struct datagram_stream_options options)
{
    static const struct stream_ops ops = {.read = datagram_read,
                                          .write = datagram_write,
                                          .receive = offer_batch,
                                          .send = send_list,
                                          .flush = datagram_flush,
                                          .holds_input = datagram_holds_input,
                                          .explain = datagram_explain,
                                          .descriptors = datagram_descriptors,
                                          .ends = datagram_ends,
                                          .close = datagram_close};
    struct datagram_stream *self =
        stream_new(sizeof *self + sockets.count * sizeof *self->sockets, &ops, sockets.fds[0],
                   STREAM_DUPLEX | STREAM_MESSAGES);

    if (self == NULL)
        return NULL;
    self->loop = loop;
    self->options = options;
    self->descriptors = sockets;
    self->link.socket.fd = -1;
    return self;
}

struct stream *datagram_stream_connected(const struct dial *dial,
                                         struct datagram_stream_options options)
{
    struct datagram_link link = datagram_link_open(dial, !options.one_per_read);
    struct datagram_stream *self = create(link.loop, (struct descriptors){&dial->fd, 1}, options);

    if (self == NULL) {
        datagram_link_close(&link);
        return NULL;
    }
    self->link = link;
    self->descriptors.fds = &self->stream.fd;
    return &self->stream;
}

struct stream *datagram_stream_listening(struct loop *loop, struct descriptors sockets,
                                         struct datagram_stream_options options)
{
    struct datagram_stream *self = create(loop, sockets, options);

    if (self == NULL)
        return NULL;
    self->is_listener = true;
    for (size_t i = 0; i < sockets.count; i++)
        self->sockets[i] = datagram_prepare(sockets.fds[i], !options.one_per_read);
    return &self->stream;
}

bool datagram_stream_accept(struct stream *stream, union ip *sender)
{
    struct datagram_stream *self = self_of(stream);

    receive(self, read_limit(self));
    *sender = self->peer.peer.ip;
    return self->has_peer;
}

struct datagram_link datagram_stream_detach(struct stream **stream)
{
    struct datagram_stream *self = self_of(stream_base(*stream));
    const struct datagram_link link = self->link;

    self->link = (struct datagram_link){.socket.fd = -1};
    stream_close(stream, false);
    return link;
}
