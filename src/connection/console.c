/* Connect and listen: finds a peer, or with -k one after another, for a conversation. */
#include "connection/job.h"

#include <poll.h>
#include <stdlib.h>

#include "connection/announce.h"
#include "connection/conversation.h"
#include "report/progress.h"
#include "transport/socket_stream.h"
#include "util/fd.h"

enum { LAST_FLUSH_MS = 100 };

struct console {
    struct job job;
    const struct rule *rule;
    struct listener listener;
    struct stream *datagrams; /* waiting for their first sender */
    union ip client;
    struct opening opening;
    struct desk desk;
    struct conversation conversation;
    struct progress progress;
    bool shows_progress;
    struct timer next_client;
    struct log_limit errors;
};

static struct console *console_of(struct job *job)
{
    return CONTAINER_OF(job, struct console, job);
}

static struct loop *loop_of(struct console *console)
{
    return &console->job.worker->loop;
}

static void stop_listening(struct console *console)
{
    listener_watch(&console->listener, loop_of(console), AE_NONE, NULL, NULL);
}

static void end_progress(struct console *console)
{
    if (console->shows_progress)
        progress_finish(&console->progress);
    console->shows_progress = false;
}

/* The job is done only once stdout has all that it was given. */
static void flush_output(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct console *console = data;
    struct job *job = &console->job;
    const struct io_result result = desk_flush(&console->desk);

    if (result.state == IO_WANT_READ &&
        stream_watch(console->desk.sink, loop_of(console), AE_READABLE, flush_output, console))
        return;
    if (result.state == IO_ERROR && job->fault.status == STATUS_OK)
        fault_record(&job->fault, STATUS_BROKEN, result.error, "stdout");
    end_progress(console);
    job->is_done = true;
}

static void finish(struct console *console, const struct fault *fault)
{
    stop_listening(console);
    console->job.fault = *fault;
    flush_output(NULL, -1, console, AE_NONE);
}

static void end_peer(struct console *console, const struct fault *fault, bool is_fatal)
{
    counters_add(&console->job.counters, COUNTER_FAILED, fault->status != STATUS_OK);
    counters_add(&console->job.counters, COUNTER_ENDED, 1);
    if (is_fatal || console->rule->mode == MODE_CONNECT || !console->rule->options.keep_open) {
        finish(console, fault);
        return;
    }
    if (fault->status != STATUS_OK)
        log_limited(job_log(&console->job), &console->errors, "%s", fault->text);
    timer_start(&console->next_client, 0);
}

static void on_conversation_end(struct conversation *conversation)
{
    end_peer(CONTAINER_OF(conversation, struct console, conversation), &conversation->fault,
             conversation->desk_failed);
}

static struct address_name name_peer(const struct console *console)
{
    struct address_name name;
    struct text text = text_on(name.text, sizeof name.text);

    if (console->rule->mode == MODE_CONNECT)
        return address_name(&console->rule->targets[0].address);
    if (!ip_is_set(&console->client))
        return address_name(&console->listener.address);
    text_add(&text, "client %s", ip_host_and_port(&console->client).text);
    return name;
}

static bool is_on_this_host(const struct stream *stream, const union ip *peer)
{
    const union ip own = ip_of_socket(stream->fd);

    return !ip_is_set(peer) || ip_is_loopback(peer) || ip_same_host(&own, peer);
}

static void converse(struct console *console, struct stream *peer, bool is_tls)
{
    const struct rule *rule = console->rule;
    const bool connects = rule->mode == MODE_CONNECT;
    struct conversation *conversation = &console->conversation;

    *conversation = (struct conversation){
        .rule = rule,
        .desk = &console->desk,
        .listener = rule->options.keep_open && !connects ? &console->listener : NULL,
        .name = name_peer(console),
        .is_local =
            is_on_this_host(peer, connects ? &console->opening.dial.peer : &console->client),
        .is_tls = is_tls,
        .done = on_conversation_end};
    if (!desk_open(&console->desk, rule, &conversation->fault)) {
        stream_close(&peer, true);
        end_peer(console, &conversation->fault, true);
        return;
    }
    if (rule->options.progress && !console->shows_progress)
        progress_start(&console->progress, loop_of(console)->ae, job_log(&console->job),
                       &console->job.counters, console->desk.size);
    console->shows_progress = rule->options.progress;
    conversation_start(conversation, peer, loop_of(console), &console->job.counters);
}

static void on_opened(struct opening *opening)
{
    struct console *console = CONTAINER_OF(opening, struct console, opening);
    const bool connects = console->rule->mode == MODE_CONNECT;

    if (opening->stream == NULL) {
        if (!connects)
            fault_add_context(&opening->fault, "%s", name_peer(console).text);
        end_peer(console, &opening->fault, false);
        return;
    }
    if (connects)
        announce_connection(job_log(&console->job), console->rule, opening);
    if (opening->route.tls != NULL)
        announce_tls(job_log(&console->job), opening->stream);
    converse(console, opening->stream, opening->route.tls != NULL);
}

static void fail_to_accept(struct console *console)
{
    struct fault fault;

    fault_record(&fault, STATUS_REFUSED, errno, "can't accept a client on %s",
                 address_name(&console->listener.address).text);
    finish(console, &fault);
}

/* NULL if there is no client after all. */
static struct stream *accept_stream(struct console *console, int listening)
{
    const struct rule_options *options = &console->rule->options;
    int fd = listener_accept(&console->listener, listening, &options->net, &console->client);

    /* Other errors belong to the one client. */
    if (fd < 0 && (fd_is_shortage(errno) || errno == EINVAL))
        fail_to_accept(console);
    if (fd < 0)
        return NULL;
    if (access_permits(&options->access, &console->client))
        return socket_stream_new(fd, listener_kind(&console->listener));
    counters_add(&console->job.counters, COUNTER_DENIED, 1);
    fd_reset(&fd);
    return NULL;
}

static struct stream *accept_sender(struct console *console)
{
    struct stream *stream = console->datagrams;
    const union ip *sender = datagram_stream_accept(stream);

    if (sender == NULL)
        return NULL;
    console->client = *sender;
    console->datagrams = NULL;
    return stream;
}

static void on_client(aeEventLoop *ae, int fd, void *data, int mask)
{
    struct console *console = data;
    const struct rule *rule = console->rule;
    const bool is_datagram = console->datagrams != NULL;
    struct stream *client = is_datagram ? accept_sender(console) : accept_stream(console, fd);

    if (client == NULL)
        return;
    stop_listening(console);
    if (!is_datagram && !rule->options.keep_open)
        listener_close(&console->listener);
    counters_add(&console->job.counters, COUNTER_ACCEPTED, 1);
    announce_client(job_log(&console->job), &console->listener, &console->client);
    if (rule->server_tls != NULL)
        opening_accept(&console->opening, client, false, rule->server_tls,
                       rule_connect_timeout(rule, DEFAULT_CONNECT_TIMEOUT));
    else
        converse(console, client, false);
}

static struct datagram_stream_options datagram_options(struct console *console)
{
    const struct rule_options *options = &console->rule->options;

    return (struct datagram_stream_options){.one_per_read = options->receive_limit != UNSET ||
                                                            options->rate != UNSET,
                                            .one_per_line = options->lines,
                                            .hears_everyone = options->keep_open,
                                            .access = &options->access,
                                            .counters = &console->job.counters};
}

static void await_client(struct timer *timer)
{
    struct console *console = CONTAINER_OF(timer, struct console, next_client);
    const bool is_datagram = address_is_datagram(&console->listener.address);

    if (is_datagram)
        console->datagrams = datagram_stream_listening(
            loop_of(console), listener_sockets(&console->listener), datagram_options(console));
    if ((is_datagram && console->datagrams == NULL) ||
        !listener_watch(&console->listener, loop_of(console), AE_READABLE, on_client, console))
        fail_to_accept(console);
}

static bool console_bind(struct job *job)
{
    struct console *console = console_of(job);

    return console->rule->mode == MODE_CONNECT ||
           listener_open(&console->listener, rule_listener(console->rule), &job->fault);
}

static bool console_start(struct job *job)
{
    struct console *console = console_of(job);
    const struct rule *rule = console->rule;

    if (rule->mode == MODE_LISTEN) {
        await_client(&console->next_client);
        announce_pin(job_log(job), rule);
        announce_listener(job_log(job), rule, &console->listener);
        return true;
    }
    struct route route = rule_route(rule, &rule->targets[0]);
    route.datagrams = datagram_options(console);
    counters_add(&job->counters, COUNTER_ACCEPTED, 1);
    opening_connect(&console->opening, &route, rule_connect_timeout(rule, DEFAULT_CONNECT_TIMEOUT));
    return true;
}

static void console_stop(struct job *job)
{
    struct console *console = console_of(job);

    timer_stop(&console->next_client);
    opening_cancel(&console->opening);
    conversation_cancel(&console->conversation);
    stop_listening(console);
    if (desk_flush(&console->desk).state == IO_WANT_READ)
        fd_poll(console->desk.sink->fd, POLLIN, LAST_FLUSH_MS);
    end_progress(console);
}

static void console_destroy(struct job *job)
{
    struct console *console = console_of(job);

    log_flush_limit(job_log(job), &console->errors);
    if (console->desk.sink != NULL)
        stream_unwatch(console->desk.sink, loop_of(console));
    desk_close(&console->desk);
    stream_close(&console->datagrams, false);
    listener_close(&console->listener);
    free(console);
}

struct job *console_new(struct worker *worker, const struct rule *rule)
{
    static const struct job_ops ops = {.bind = console_bind,
                                       .start = console_start,
                                       .stop = console_stop,
                                       .destroy = console_destroy};
    struct console *console = job_new(sizeof *console, &ops, worker);

    if (console == NULL)
        return NULL;
    console->rule = rule;
    opening_init(&console->opening, &worker->resolver, on_opened);
    timer_init(&console->next_client, worker->loop.ae, await_client);
    return &console->job;
}
